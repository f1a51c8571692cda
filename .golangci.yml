version: "2"
run:
  build-tags: [real]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, gocritic, intrange, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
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
    gocritic:
      disabled-checks: [captLocal] # L is gopher-lua's name for a state
    misspell:
      ignore-rules: [cancelled, cancelling]
    revive:
      enable-default-rules: true
      rules:
        - name: redefines-builtin-id
          disabled: true
formatters:
  enable: [gofmt]
