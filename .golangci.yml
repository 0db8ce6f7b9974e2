version: "2"

run:
  timeout: 20m
  build-tags: [certmanager, upgrade]

linters:
  default: standard
  enable:
    - bodyclose # an open body pins a connection
    - depguard # the layers of docs/architecture.md
    - errorlint # callers match wrapped errors
    - forbidigo # every deletion states its evidence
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
        api:
          files: ["${base-path}/api/**", "!$test"]
          list-mode: lax
          allow: [github.com/bindery-kcp/bindery/api/fleet]
          deny:
            - {pkg: github.com/bindery-kcp/bindery, desc: types import nothing of Bindery}
            - {pkg: sigs.k8s.io/controller-runtime, desc: types need only apimachinery}
            - {pkg: k8s.io/client-go, desc: types need only apimachinery}
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          allow: [github.com/bindery-kcp/bindery/internal]
          deny:
            - {pkg: github.com/bindery-kcp/bindery, desc: internal is below everything else}
        runtime:
          files: ["${base-path}/runtime/**", "!$test"]
          list-mode: lax
          allow: [github.com/bindery-kcp/bindery/runtime/internal, github.com/bindery-kcp/bindery/internal]
          deny:
            - {pkg: github.com/bindery-kcp/bindery, desc: the library is below pkg and the providers}
            - {pkg: github.com/spf13/cobra, desc: a program that imports only the library links no cobra}
            - {pkg: github.com/google/cel-go, desc: a program that imports only the library links no CEL}
        pkg:
          files: ["${base-path}/pkg/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bindery-kcp/bindery/runtime$
            - github.com/bindery-kcp/bindery/internal
            - github.com/bindery-kcp/bindery/pkg/cli/internal
            - github.com/bindery-kcp/bindery/pkg/internal
            - github.com/bindery-kcp/bindery/pkg/provider
            - github.com/bindery-kcp/bindery/pkg/publish
          deny:
            - {pkg: github.com/bindery-kcp/bindery, desc: pkg knows no built-in service}
        blueprint:
          files: ["${base-path}/providers/blueprint/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bindery-kcp/bindery/runtime$
            - github.com/bindery-kcp/bindery/pkg/provider
            - github.com/bindery-kcp/bindery/pkg/publish
            - github.com/bindery-kcp/bindery/api/blueprints
            - github.com/bindery-kcp/bindery/api/fleet
            - github.com/bindery-kcp/bindery/providers/blueprint
            - github.com/bindery-kcp/bindery/providers/internal
          deny:
            - {pkg: github.com/bindery-kcp/bindery, desc: "a provider gets nothing that an outside author could not, and knows no other"}
        sync:
          files: ["${base-path}/providers/sync/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bindery-kcp/bindery/runtime$
            - github.com/bindery-kcp/bindery/pkg/provider
            - github.com/bindery-kcp/bindery/pkg/publish
            - github.com/bindery-kcp/bindery/api/sync
            - github.com/bindery-kcp/bindery/api/fleet
            - github.com/bindery-kcp/bindery/providers/sync
            - github.com/bindery-kcp/bindery/providers/internal
          deny:
            - {pkg: github.com/bindery-kcp/bindery, desc: "a provider gets nothing that an outside author could not, and knows no other"}
        shared:
          files: ["${base-path}/providers/internal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bindery-kcp/bindery/runtime$
            - github.com/bindery-kcp/bindery/pkg/provider
            - github.com/bindery-kcp/bindery/pkg/publish
            - github.com/bindery-kcp/bindery/api/fleet
            - github.com/bindery-kcp/bindery/providers/internal
          deny:
            - {pkg: github.com/bindery-kcp/bindery, desc: "a provider gets nothing that an outside author could not, and knows no other"}
        capacity:
          files: ["${base-path}/providers/capacity/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bindery-kcp/bindery/runtime$
            - github.com/bindery-kcp/bindery/pkg/provider
            - github.com/bindery-kcp/bindery/pkg/publish
            - github.com/bindery-kcp/bindery/api/capacity
            - github.com/bindery-kcp/bindery/providers/capacity
            - github.com/bindery-kcp/bindery/providers/internal
          deny:
            - {pkg: github.com/bindery-kcp/bindery, desc: "a provider gets nothing that an outside author could not, and knows no other"}
        tenancy:
          files: ["${base-path}/providers/tenancy/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bindery-kcp/bindery/runtime$
            - github.com/bindery-kcp/bindery/pkg/provider
            - github.com/bindery-kcp/bindery/pkg/publish
            - github.com/bindery-kcp/bindery/api/tenancy
            - github.com/bindery-kcp/bindery/providers/tenancy
            - github.com/bindery-kcp/bindery/providers/internal
            - github.com/bindery-kcp/bindery/internal/kcpapi$ # in one file only: see the next rule
          deny:
            - {pkg: github.com/bindery-kcp/bindery, desc: "a provider gets nothing that an outside author could not, and knows no other"}
        tenancy-kcpapi:
          files: ["${base-path}/providers/tenancy/**", "!**/bindingstate.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/bindery-kcp/bindery/internal, desc: tenancy shares only the reading of an APIBinding's status}
        placeholder:
          files: ["!**/pkg/initializer/**", "!**/test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/kcp-dev/multicluster-provider, desc: its placeholder requirement must reach only importers of pkg/initializer}
        binary:
          files: ["!$test", "!**/pkg/kcptest/**", "!**/test/**"]
          list-mode: lax
          deny:
            - {pkg: testing, desc: the binary links no test code}
            - {pkg: github.com/bindery-kcp/bindery/pkg/kcptest, desc: the binary links no test code}
            - {pkg: github.com/bindery-kcp/bindery/test, desc: the binary links no test code}
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^client\.(Client|Writer|WithWatch)\.Delete(AllOf)?$
          msg: use runtime.Delete or deletion.Delete, which log and count the deletion with its evidence
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      context-background: false # clean-ups run after t.Context has ended
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: '_test\.go$|^test/|/ledgertest/'}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bindery-kcp/bindery]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
