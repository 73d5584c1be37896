"""The library's messages name Python arguments; on the command line they name flags instead."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


def in_flags(text: str, flags: Mapping[str, str]) -> str:
    """`text` with each argument or attribute that it names replaced by the matching flag."""
    for name, flag in flags.items():
        word = re.escape(name)
        text = re.sub(rf"^{word}(?= (?:is|ties) )", flag, text)
        text = re.sub(rf"(?<= ){word} \({flag}\)", flag, text)
        text = re.sub(rf"(?<!\S){word}=True\b", flag, text)
        text = re.sub(rf"(?<= ){word}='?(\w+)'?(?![^\s,;])", rf"{flag} \1", text)
        if "_" in name:  # not also an ordinary word
            text = re.sub(rf"(?<= ){word}(?!\S)", flag, text)
    text = text.replace("use MomentGaussianMixture(refine=True)", "leave out --no-refine")
    text = text.replace("with scan_ranks", "with --scan").replace("use rank='cv':", "use --rank cv:")
    text = re.sub(r"read `\w+`(?: or `\w+`)?", "use --trust", text)
    return re.sub(r"`(\w+)` on the result", r'"\1" in the output of --json', text)


@contextmanager
def naming_flags(flags: Mapping[str, str]) -> Iterator[None]:
    """Reword the errors and warnings of a block, or of the function that this decorates."""
    show = warnings.showwarning

    def show_reworded(message: Any, category: type[Warning], *place: Any) -> None:
        show(category(in_flags(str(message), flags)), category, *place)

    warnings.showwarning = show_reworded  # type: ignore[assignment]
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(in_flags(str(error), flags)) from error
    finally:
        warnings.showwarning = show
