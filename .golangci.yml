version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gosec:
      # Integer conversions of sizes, and files and programs that the user names.
      excludes: [G115, G204, G304]
    nolintlint:
      allow-unused: true
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - path: (_test\.go|^e2e/|^internal/sim/)
        linters: [gosec, noctx]
      # The transport hands back bodies that are already in memory.
      - path: nodegroup/transport/.*_test\.go
        linters: [bodyclose]
      - path: _test\.go
        linters: [errcheck]
        text: Close
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
