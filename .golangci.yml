version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      # Printing to a terminal has nowhere to report its own failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages: [github.com/cudactx/cudactx/internal/testbed]
    staticcheck:
      dot-import-whitelist: [github.com/cudactx/cudactx/internal/testbed]
  exclusions:
    rules:
      # The names of the exported functions are C's.
      - path: examples/python/
        linters: [revive]
        text: var-naming|exported

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
