version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose # an open body pins a connection
    - depguard # the layers of docs/architecture.md
    - errorlint # callers match wrapped errors
    - forcetypeassert # a tenant's object must not cause a panic
    - gocognit # long functions hide their second job
    - misspell
    - noctx # every request ends with its caller
    - nolintlint # an exception says why
    - revive # exported names are documented
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      rules:
        runtime:
          files: ["**/runtime/**", "!$test"]
          deny:
            - {pkg: github.com/bindery-kcp/bindery/pkg, desc: the library is below pkg}
            - {pkg: github.com/spf13/cobra, desc: a program that imports only the library links no cobra}
        providers:
          files: ["**/providers/**", "!$test"]
          deny:
            - {pkg: github.com/bindery-kcp/bindery/internal, desc: a provider gets nothing that an outside author could not}
        binary:
          files: ["!$test", "!**/pkg/kcptest/**", "!**/test/**"]
          deny:
            - {pkg: testing, desc: the binary links no test code}
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      context-background: false # clean-ups run after t.Context has ended
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bindery-kcp/bindery]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
