FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w" -o /nodegroupctl ./cmd/nodegroupctl

# The base has the CA certificates that the clouds' APIs need, and no shell.
FROM gcr.io/distroless/static:nonroot
LABEL org.opencontainers.image.source=https://github.com/nodegroupkit/nodegroupkit org.opencontainers.image.licenses=Apache-2.0
COPY LICENSE /
COPY --from=build /nodegroupctl /
USER 65532:65532
ENTRYPOINT ["/nodegroupctl"]
