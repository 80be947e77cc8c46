# Both run the `opgate` that is on the PATH.
- id: opgate-check
  name: opgate check
  description: Compile, prove and lint each policy that changed
  entry: opgate check
  language: system
  files: \.opg$
  require_serial: true

- id: opgate-test
  name: opgate test
  description: Run the tests of each policy that changed
  entry: opgate test
  language: system
  files: \.opg$
  require_serial: true
