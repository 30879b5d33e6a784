version: "2"

run:
  build-tags: [external, bench, real]
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - ginkgolinter
    - gosec
    - nilerr
    - noctx
    - nolintlint

  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests make up credentials, write scripts, draw from seeded sources and run what they built.
      - path: _test\.go$
        linters: [gosec]
      # Running programs and reading files at paths that its user names is the sandbox's job.
      - path: (internal/testing|cmd)/sandbox/
        linters: [gosec]
        text: "G(204|304|702|703):"
      # A guest's system folders must be open to its other users, as on any Linux.
      - path: internal/testing/sandbox/guestos/
        linters: [gosec]
        text: "G301:"

  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
        - github.com/onsi/gomega/gstruct

    # Imports point one way. Each layer denies the whole module and allows what lies below it;
    # in lax mode the longer prefix wins. Tests may import anything.
    depguard:
      rules:
        vcd-sdk:
          list-mode: lax
          files: ["!$test", "!**/pkg/spi/**"]
          deny:
            - pkg: github.com/vmware/go-vcloud-director
              desc: only pkg/spi speaks to the VCD SDK
        helm-sdk:
          list-mode: lax
          files: ["!$test", "!**/internal/helm/**"]
          deny:
            - pkg: helm.sh/helm
              desc: only internal/helm speaks to the Helm SDK
        no-kubernetes-objects:
          list-mode: lax
          files: ["!$test", "**/pkg/spi/**"]
          deny:
            - pkg: k8s.io/api/
              desc: pkg/spi knows no Kubernetes objects
            - pkg: github.com/gardener/machine-controller-manager/
              desc: pkg/spi knows no Kubernetes objects
        main:
          list-mode: lax
          files: ["!$test", "**/cmd/machine-controller/**"]
          deny: &module
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/
              desc: it points against the layers in .golangci.yml
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cli
            - &version github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/version
        controller:
          list-mode: lax
          files: ["!$test", "**/pkg/controller/*.go"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/
            - *version
        loops:
          list-mode: lax
          files: ["!$test", "**/pkg/controller/internal/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gauge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/label
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join
            - *version
        cli:
          list-mode: lax
          files: ["!$test", "**/internal/cli/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/manifest
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting
            - *version
        driver:
          list-mode: lax
          files: ["!$test", "**/pkg/driver/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/label
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join
            - *version
        join:
          list-mode: lax
          files: ["!$test", "**/internal/join/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest
        guest:
          list-mode: lax
          files: ["!$test", "**/internal/guest/**", "**/internal/identity/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi
        spi:
          list-mode: lax
          files: ["!$test", "**/pkg/spi/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi/internal/
            - *version
        leaves:
          list-mode: lax
          files: ["!$test", "**/pkg/api/**", "**/internal/helm/**", "**/internal/label/**", "**/internal/manifest/**", "**/internal/safeyaml/**", "**/internal/version/**", "**/internal/waiting/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml
            - *version
        simulator:
          list-mode: lax
          files: ["!$test", "**/internal/testing/vcdsim/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/
            - *version
        sandbox:
          list-mode: lax
          files: ["!$test", "**/internal/testing/sandbox/**", "**/cmd/sandbox/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/kubernetes
            - *version
