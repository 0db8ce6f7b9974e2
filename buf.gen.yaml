version: v2
inputs:
  - directory: api
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: api
    opt: paths=source_relative
  - local: [go, run, connectrpc.com/connect/cmd/protoc-gen-connect-go]
    out: api
    opt: [paths=source_relative, package_suffix, simple]
