# docker build --build-arg VERSION="$(git describe --tags --always)" -t machine-controller-manager-provider-vcd .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN hack/build-static.sh "$TARGETARCH" "$VERSION" /machine-controller

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /machine-controller /machine-controller
# A number, so that runAsNonRoot can be checked.
USER 65532:65532
WORKDIR /
# Gardener sets only the arguments.
ENTRYPOINT ["/machine-controller"]
