# From the root of the checkout: docker build -f deploy/Dockerfile -t bindery .
ARG GO_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
ENV GOWORK=off
COPY go.mod go.sum ./
RUN go mod download
# This includes .git, from which the go command takes the version.
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /bindery ./cmd/bindery

# There is no shell, and "serve" writes no file, so the root can be read-only.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /bindery /
USER 65532:65532
ENTRYPOINT ["/bindery"]
CMD ["serve"]
