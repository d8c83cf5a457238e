- id: runner-validate
  name: runner validate
  description: Report every mistake in scenario files. Set `files` to where they are kept.
  entry: runner validate --skip-others
  language: python
  types: [yaml]
  files: (^|/)scenarios/
