- id: aesml-fmt
  name: Lay out .aesml specs
  entry: erisml-aes fmt
  language: python
  files: \.aesml$
- id: aesml-lint
  name: Lint .aesml specs
  entry: erisml-aes lint
  language: python
  files: \.aesml$
  require_serial: true
