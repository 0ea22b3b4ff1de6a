# From the root of the checkout: conda env create -f environment.yml
name: shelflab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.14.2,<3.15
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
