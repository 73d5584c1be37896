site_name: tensorsmooth
site_description: Overcomplete tensor decomposition, mixtures from moments and smoothed analysis
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Home: index.md
  - Decomposing a tensor: decompose.md
  - Models and new samples: models.md
  - Trust: trust.md
  - Coming from TensorLy: from-tensorly.md
  - Files: files.md
  - Plots: plots.md
  - Conditioning: conditioning.md
  - Sweeps: sweeps.md
  - Mixtures: mixtures.md
  - Linear programs: linear-programs.md
  - The perceptron: perceptron.md
  - Theorems: theorems.md
  - Corrections: corrections.md
  - Scale: scale.md
  - How decompose works: method.md
  - Benchmarks: benchmarks.md
  - Reference:
      - reference/cp.md
      - reference/multilinear.md
      - reference/conditioning.md
      - reference/smoothing.md
      - reference/gmm.md
      - reference/lp.md
      - reference/theorems.md
      - reference/io.md
      - reference/plot.md

validation:
  links:
    anchors: warn
    unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
            members_order: __all__
            filters: public
            merge_init_into_class: true
            show_root_toc_entry: false
            show_if_no_docstring: true
            show_source: false
            heading_level: 2
