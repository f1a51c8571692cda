version: "2"
run:
  build-tags: [real]
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - (net.Conn).Close
        - (github.com/muesli/cancelreader.CancelReader).Close
        - golang.org/x/sys/unix.Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 20
    gocritic:
      disabled-checks: [captLocal] # L is gopher-lua's name for a state
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      ignore-rules: [cancelled, cancelling]
    revive:
      enable-default-rules: true
      rules:
        - name: redefines-builtin-id
          disabled: true
  exclusions:
    rules:
      - linters: [lll]
        source: '`(json|toml):"' # a struct tag cannot be broken
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
