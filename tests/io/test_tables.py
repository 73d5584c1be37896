import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tensorsmooth.io import read_table, write_csv

VALUES = np.array([[14.23, -1.5, 1065], [13.2, 0.25, 50], [0.5, 2.75, 735], [12.0, -3.125, 1480]])
HEADER = "Mass,Body length,Count\n"
BODY = "14.23,-1.5,1065\n13.2,0.25,50\n0.5,2.75,735\n12,-3.125,1480\n"
CLEAN = HEADER + BODY


def european(text):
    return text.replace(",", ";").replace(".", ",")


def quoted(text, separator):
    return "".join(
        ",".join(f'"{cell}"' for cell in line.split(separator)) + "\n" for line in text.splitlines()
    )


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "t.csv", **options)

    return read


SAVED_FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": european(CLEAN),
    "quoted decimal commas": quoted(european(CLEAN), ";"),
    "spaced thousands": european(CLEAN).replace("1065", "1\xa0065,0").replace("1480", "1 480"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": european(CLEAN).replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": ' Mass  "Body length" Count\n' + BODY.replace(",", "   "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("50\n", "50\n\n  \n,,\n") + ",,\n\n",
    "title": "Survey; spring 2020\n\n" + CLEAN,
    "title with commas": "Mass, length, count\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "export details": "Exported by,Lab 4\nRows,4\n" + CLEAN,
    "separator line": "sep=;\n" + european(CLEAN),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "savetxt header": "# " + CLEAN,
    "minus signs": CLEAN.replace("-", "−"),
    "row numbers": pd.DataFrame(VALUES, columns=["Mass", "Body length", "Count"]).to_csv(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    table = read(SAVED_FORMS[form])
    np.testing.assert_array_equal(table, VALUES)
    assert table.columns == ("Mass", "Body length", "Count")


@pytest.mark.parametrize("text", [BODY, european(BODY), "Survey\n" + BODY, BODY.replace(",", " ")])
def test_without_a_header_no_row_is_lost(read, text):
    np.testing.assert_array_equal(read(text), VALUES)


@pytest.mark.parametrize("text", ["x\n1.5\n2\n", "1.5\n2\n", 'x\n"1,5"\n2\n', ",x\n0,1.5\n1,2\n"])
def test_one_column(read, text):
    np.testing.assert_array_equal(read(text), [[1.5], [2]])


@pytest.mark.parametrize("names", [range(4), range(400, 440, 10)])
def test_a_run_of_whole_numbers_above_fractions_is_the_header(read, names):
    values = np.random.default_rng(0).standard_normal((6, 4))
    with pytest.warns(UserWarning, match="names of the columns"):
        np.testing.assert_array_equal(read(pd.DataFrame(values, columns=names).to_csv(index=False)), values)


@pytest.mark.parametrize("space", " \xa0\u202f")
@pytest.mark.parametrize("header", ["", "a;b\n"])
def test_spaced_thousands_do_not_hide_the_separator(read, header, space):
    table = read(header + "1_065,5;2_000,25\n-3_100,5;1_234_567,75\n".replace("_", space))
    np.testing.assert_array_equal(table, [[1065.5, 2000.25], [-3100.5, 1234567.75]])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,,2\n3,,4\n", "column 2"),
        ("a,,,b\n1,,,2\n3,,,4\n", "column 2, column 3"),
        ("Title,,,\n,,a,b\n,,1,2\n,,3,4\n", "column 1, column 2"),
        ("a,b,c\n1,2,\n3,4,\n", "c"),
    ],
)
def test_empty_columns_are_left_out_with_a_warning(read, text, names):
    with pytest.warns(UserWarning, match=f"left out: {names}$"):
        np.testing.assert_array_equal(read(text), [[1, 2], [3, 4]])


def test_an_unnamed_first_column_of_fractions_is_data(read):
    np.testing.assert_array_equal(read(",b,c\n1.5,2,3\n2.5,4,5\n"), [[1.5, 2, 3], [2.5, 4, 5]])


def test_every_digit_is_kept(read):
    assert read("x,y\n0.000000000000000000012345,0.1234567890123456789\n").values.tolist() == [
        [1.2345e-20, 0.1234567890123456789]
    ]


def test_a_decimal_comma_far_down_the_file_is_found(read):
    assert read("x;y\n" + "0;0\n" * 500 + "1,5;2\n").values[-1].tolist() == [1.5, 2]


@pytest.mark.parametrize("columns", [["COUNT", "mass"], [3, 1], "count, 1", ["3", "Mass"]])
def test_columns_by_name_or_number(read, columns):
    np.testing.assert_array_equal(read(CLEAN, columns=columns), VALUES[:, [2, 0]])


def test_text_columns_are_left_out_with_a_warning(read):
    with pytest.warns(UserWarning, match="left out: kind"):
        np.testing.assert_array_equal(read("x,kind,y\n1,oak; old,2\n3,ash; young,4\n"), [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        (CLEAN, ["weight"], "no column 'weight'.*Mass, Body length"),
        (CLEAN, [0], "from 1 to 3"),
        (CLEAN, [1, "mass"], "none twice"),
        ("a,a,b\n1,2,3\n", ["a"], "several columns named"),
        ("\n" + CLEAN.replace("0.25", ""), None, "line 4, column 'Body length' is empty"),
        (CLEAN.replace("0.25", "n/a"), None, "line 3.* is empty, NaN"),
        (CLEAN.replace("0.25", "#DIV/0!"), None, "line 3.*'#DIV/0!'"),
        (CLEAN.replace("0.25", "1_0"), None, "line 3.*'1_0'"),
        (BODY.replace("14.23", "about 14"), None, "line 1, column 1 holds 'about 14'"),
        (BODY.replace("-1.5,1065", ","), None, "line 1, column 2 is empty"),
        ("x,y\n1,2 kg\n3,4 kg\n", None, "'2 kg'"),
        ('x,y\n1,"1,065"\n2,"1,480"\n', None, "decimals or thousands"),
        (european(CLEAN).replace("1065", "1.065"), None, "one decimal mark"),
        ("1,5 200,5\n2,5 300,5\n", None, "not a plain number"),
        ("x\n1,5\n2,5\n", None, "line 1|line 2"),
        (HEADER + "g,cm,-\n" + BODY, None, "line 1 and line 2"),
        (CLEAN.replace("735", "735,5"), None, "line 4, has more cells"),
        (CLEAN + BODY * 100 + "1,2,3,4,5\n", None, "line 406"),
        (CLEAN[:-12], None, "line 5"),
        (HEADER, None, "no column of numbers"),
        ("\n \n", None, "only empty rows"),
        (CLEAN.encode("utf-16"), None, "not UTF-8"),
        (CLEAN.replace("735", "7\x005"), None, "zero bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_faults_are_named(read, text, columns, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, columns=columns)


SPECTRA = "0.11,0.52,0.33\n0.74,0.25,0.46\n" * 2


@pytest.mark.parametrize(
    ("text", "cause", "options", "first_row"),
    [
        ("x;y\n1.951;690\n812;1.020\n", "line 2.*thousands", {"thousands": "."}, [1951, 690]),
        ("x\ty\n1.951\t690\n812\t1.020\n", "line 2.*thousands", {"decimal": "."}, [1.951, 690]),
        ("x;y\n1.951,5;6\n8,25;1.020\n", "thousands", {"decimal": ","}, [1951.5, 6]),
        ('x,y\n1,"1,065"\n2,"1,480"\n', "thousands", {"thousands": ","}, [1, 1065]),
        ('x,y\n1,"1,065"\n2,"1,480"\n', "thousands", {"decimal": ","}, [1, 1.065]),
        ("x;y\n1'065.5;2\n3;4\n", "thousands", {"thousands": "'"}, [1065.5, 2]),
        ("405,450,562\n" + SPECTRA, "line 1.*header", {"header": True}, [0.11, 0.52, 0.33]),
        ("405,450,562\n" + SPECTRA, "line 1.*header", {"header": False}, [405, 450, 562]),
        ("Plate 4\n400.5,401.2,403\n" + SPECTRA, "line 2.*header", {"header": 2}, [0.11, 0.52, 0.33]),
        ("2019,2020,2021\n7,5000,3\n4000,2,9000\n", "line 1.*header", {"header": 1}, [7, 5000, 3]),
        ("x,y\ng,cm\n1,2\n3,4\n", "line 1 and line 2.*header", {"header": 2}, [1, 2]),
    ],
)
def test_where_two_readings_are_possible_an_option_settles_it(read, text, cause, options, first_row):
    with pytest.raises(ValueError, match=cause):
        read(text)
    assert read(text, **options).values[0].tolist() == first_row


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n5,n.d.\nn.d.,n.d.\n" + "1,2\n4,3\n" * 5, "line 1 and line 3"),
        ("n.d.,n.d.\n" + "1,2\n4,3\n" * 5, "line 1.*absent numbers"),
        ('x,y,name\n1,2,a\n3,4,"b\n5,6,c\n7,8,"d\n9,1,e\n', "line 3.*quote"),
        ("x,y\n1,2\n3,7\n5,6\n9,15\n", "line 5, sums up"),
        ("x,y,name\n1,2,a\n3,4,b\n2,3,Mean\n", "line 4, sums up"),
    ],
)
def test_rows_are_neither_lost_nor_invented(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, columns=[1, 2])


def test_a_grade_called_average_is_no_row_of_means(read):
    assert len(read("x,y,grade\n1,2,average\n3,4,good\n2,7,average\n", columns="x,y").values) == 3


def test_a_note_on_two_lines_is_one_cell(read):
    assert read('x,y,note\n1,2,"wet,\ncold"\n3,4,dry\n', columns="x,y").values.tolist() == [[1, 2], [3, 4]]


def test_npy_samples(tmp_path):
    np.save(tmp_path / "t.npy", VALUES)
    np.testing.assert_array_equal(read_table(tmp_path / "t.npy", columns="2-3"), VALUES[:, 1:])
    np.save(tmp_path / "t.npy", np.ones((2, 2, 2)))
    with pytest.raises(ValueError, match="one sample in each row"):
        read_table(tmp_path / "t.npy")


def test_npy_files_need_no_heavy_library(tmp_path):
    np.save(tmp_path / "t.npy", VALUES)
    code = (
        "import sys; from tensorsmooth.io import load_tensor, read_table, save\n"
        "load_tensor(sys.argv[1]), read_table(sys.argv[1])\n"
        "print(*{'pandas', 'h5py', 'clevercsv', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "t.npy"]).strip() == b""


@pytest.mark.parametrize("name", ["s1", "wine", "statlog"])
def test_published_tables(shared_data, name):
    path = shared_data / "mixtures" / f"{name}.csv"
    np.testing.assert_array_equal(read_table(path), np.loadtxt(path, delimiter=",", skiprows=1))


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", ["=A1"], [["@x", " +1+1", "-1+1", "-5", 'µ,"', np.float64(-0.1), 1 / 3]])
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=A1"],
            ["'@x", "' +1+1", "'-1+1", "-5", 'µ,"', "-0.1", repr(1 / 3)],
        ]
