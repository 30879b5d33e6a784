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
      # Shoots of Kubernetes 1.33 may still have one.
      - path: internal/extension/admission/
        linters: [staticcheck]
        text: 'v1beta1\.SecretBinding is deprecated'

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

    # Imports point one way. The layers are listed from the lowest up. Each denies the whole module and
    # allows what it needs from below; in lax mode the longer prefix wins. Tests may import anything.
    depguard:
      rules:
        vcd-sdk:
          list-mode: lax
          files: ["!$test", "!**/pkg/spi/**", "!**/internal/vcd/{rest,vmdoc,nameddisk,offer,tasklog}/**"]
          deny:
            - pkg: github.com/vmware/go-vcloud-director
              desc: only pkg/spi and the packages for the XML API use the VCD SDK
        helm-sdk:
          list-mode: lax
          files: ["!$test", "!**/internal/helm/**", "!**/internal/testing/rendered/**"]
          deny:
            - pkg: helm.sh/helm
              desc: only internal/helm uses the Helm SDK
        no-kubernetes-objects:
          list-mode: lax
          files: ["!$test", "**/pkg/spi/**", "**/internal/vcd/{rest,readcache,lookup,xmledit,vapplock,clonequeue,edge,vmdoc,nameddisk}/**", "**/internal/volume/**"]
          deny:
            - pkg: k8s.io/api/
              desc: the VCD client knows no Kubernetes objects
            - pkg: github.com/gardener/machine-controller-manager/
              desc: the VCD client knows no Kubernetes objects
        test-support:
          list-mode: lax
          files: ["!$test", "!**/internal/testing/**", "!**/test/**", "!**/cmd/sandbox/**", "!**/cmd/sandbox-guest/**", "!**/cmd/sandbox-gardenlet/**", "!**/looptest/**"]
          deny:
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest
              desc: the product does not link its test support
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/
              desc: the product does not link its test support

        leaves:
          list-mode: lax
          files: ["!$test", "**/pkg/api/v1alpha1/**", "**/internal/annotationpatch/**", "**/internal/events/**", "**/internal/kubeconfig/**", "**/internal/label/**", "**/internal/queue/**", "**/internal/servingcert/**", "**/internal/usertext/**", "**/internal/vcd/readcache/**", "**/internal/version/**", "**/internal/waiting/**"]
          deny: &module
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/
              desc: it points against the layers in .golangci.yml
        api:
          list-mode: lax
          files: ["!$test", "**/pkg/api/*.go"]
          deny: *module
          allow:
            - &v1alpha1 github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api/v1alpha1
            - &usertext github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext
            - &safeyaml github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml
        leaving:
          list-mode: lax
          files: ["!$test", "**/internal/leaving/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting
        deadnode:
          list-mode: lax
          files: ["!$test", "**/internal/deadnode/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api
        safeyaml:
          list-mode: lax
          files: ["!$test", "**/internal/safeyaml/**"]
          deny: *module
          allow:
            - *usertext
        helm:
          list-mode: lax
          files: ["!$test", "**/internal/helm/**", "**/internal/manifest/**"]
          deny: *module
          allow:
            - *safeyaml
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm/
            - &version github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/version
        rest:
          list-mode: lax
          files: ["!$test", "**/internal/vcd/rest/**"]
          deny: *module
          allow:
            - &readcache github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache
        above-rest:
          list-mode: lax
          files: ["!$test", "**/internal/vcd/{lookup,xmledit,vapplock,clonequeue}/**"]
          deny: *module
          allow:
            - &rest github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest
        vm-documents:
          list-mode: lax
          files: ["!$test", "**/internal/vcd/{vmdoc,nameddisk}/**"]
          deny: *module
          allow:
            - *rest
            - *readcache
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
            - &vmdoc github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/vmdoc
        spi:
          list-mode: lax
          files: ["!$test", "**/pkg/spi/**"]
          deny: *module
          allow:
            - *rest
            - *readcache
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
            - *vmdoc
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/xmledit
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/vapplock
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/clonequeue
        connect:
          list-mode: lax
          files: ["!$test", "**/internal/vcd/connect/**", "**/internal/vcd/credentials/**", "**/internal/vcd/meter/**", "**/internal/problem/**", "**/internal/identity/**"]
          deny: *module
          allow:
            - &api github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api
            - &spi github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi
        findings:
          list-mode: lax
          files: ["!$test", "**/internal/finding/**", "**/internal/nodetemplate/**"]
          deny: *module
          allow:
            - *spi
            - &label github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/label
        guest:
          list-mode: lax
          files: ["!$test", "**/internal/guest/**", "!**/pkg/controller/**"]
          deny: *module
          allow: [*api, *spi, *safeyaml]
        join:
          list-mode: lax
          files: ["!$test", "**/internal/join/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *safeyaml
            - &guest github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest
        owner:
          list-mode: lax
          files: ["!$test", "**/internal/owner/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - &identity github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity
        record:
          list-mode: lax
          files: ["!$test", "**/internal/record/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *identity
            - &problem github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem
            - &owner github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner
        cluster:
          list-mode: lax
          files: ["!$test", "**/internal/cluster/**", "**/internal/absence/**", "!**/pkg/controller/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *problem
            - *identity
            - *owner
            - &record github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record
            - &deadnode github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/deadnode
        machineclass:
          list-mode: lax
          files: ["!$test", "**/internal/machineclass/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *problem
            - *identity
            - *owner
            - *record
            - &cluster github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster
            - &absence github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence
            - &connect github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/connect
            - *guest
            - &join github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join
        instance:
          list-mode: lax
          files: ["!$test", "**/internal/instance/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *problem
            - *owner
            - *record
            - *cluster
            - *absence
            - *guest
            - *join
            - *label
            - &machineclass github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass
        above-instance:
          list-mode: lax
          files: ["!$test", "**/internal/standby/**", "**/internal/inventory/**", "**/internal/affinity/**", "**/internal/capacity/**", "**/internal/vapp/**", "!**/pkg/controller/**", "!**/vcdsim/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *problem
            - *owner
            - *record
            - *cluster
            - *absence
            - *guest
            - *machineclass
            - &instance github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance
        above-inventory:
          list-mode: lax
          files: ["!$test", "**/internal/clash/**", "**/internal/lease/**", "!**/pkg/controller/**"]
          deny: *module
          allow:
            - *spi
            - *problem
            - *owner
            - *record
            - *cluster
            - *machineclass
            - *instance
            - &inventory github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/inventory
        edge:
          list-mode: lax
          files: ["!$test", "**/internal/vcd/edge/**"]
          deny: *module
          allow:
            - *rest
            - *readcache
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/
        above-edge:
          list-mode: lax
          files: ["!$test", "**/internal/externalip/**", "**/internal/firewall/**"]
          deny: *module
          allow:
            - *rest
            - *readcache
            - *owner
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
        infrastructure:
          list-mode: lax
          files: ["!$test", "**/internal/infrastructure/**"]
          deny: *module
          allow:
            - *rest
            - *readcache
            - *spi
            - *owner
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterrecord
        orgnetwork:
          list-mode: lax
          files: ["!$test", "**/internal/vcd/orgnetwork/**"]
          deny: *module
          allow:
            - *rest
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
        loadbalancer:
          list-mode: lax
          files: ["!$test", "**/internal/loadbalancer/**"]
          deny: *module
          allow:
            - *rest
            - *readcache
            - *owner
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall
        volume:
          list-mode: lax
          files: ["!$test", "**/internal/volume/**"]
          deny: *module
          allow:
            - *rest
            - *readcache
            - *spi
            - *owner
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/session
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/nameddisk
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/vapplock
        gatewaycheck:
          list-mode: lax
          files: ["!$test", "**/internal/gatewaycheck/**", "!**/pkg/controller/**"]
          deny: *module
          allow:
            - *owner
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/firewall
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer
        endpoint:
          list-mode: lax
          files: ["!$test", "**/internal/endpoint/**", "!**/pkg/controller/**"]
          deny: *module
          allow:
            - *usertext
            - *api
            - *rest
            - *identity
            - *owner
            - *record
            - *absence
            - *machineclass
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer
        preflight:
          list-mode: lax
          files: ["!$test", "**/internal/preflight/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *owner
            - *cluster
            - *join
            - *machineclass
            - *inventory
            - *rest
            - *record
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/gatewaycheck
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/endpoint
            - &finding github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding
            - &capacity github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/capacity
            - &clash github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clash
        orphan:
          list-mode: lax
          files: ["!$test", "**/internal/orphan/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *problem
            - *owner
            - *record
            - *cluster
            - *machineclass
            - *instance
            - &standby github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/standby
            - *inventory
            - &vapp github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vapp
            - *clash
        drift:
          list-mode: lax
          files: ["!$test", "**/internal/drift/**", "!**/pkg/controller/**"]
          deny: *module
          allow:
            - *spi
            - *record
            - *cluster
            - *machineclass
            - *instance
            - *inventory
            - *standby
        resources:
          list-mode: lax
          files: ["!$test", "**/internal/resources/**", "!**/pkg/controller/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/nameddisk
            - *api
            - *spi
            - *rest
            - *identity
            - *owner
            - *record
            - *machineclass
            - *clash
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/orphan
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/endpoint
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/orgnetwork
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/externalip
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterrecord
        driver:
          list-mode: lax
          files: ["!$test", "**/pkg/driver/**"]
          deny: *module
          allow:
            - *deadnode
            - *api
            - *spi
            - *problem
            - *owner
            - *record
            - *cluster
            - *absence
            - *join
            - *machineclass
            - *instance
            - *standby
            - *inventory
            - &affinity github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/affinity
            - *capacity
            - *vapp
            - *clash
            - &lease github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/lease
            - &leaving github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/leaving
            - *finding
            - &preflight github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/preflight
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/endpoint
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/resources
            - &drift github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/drift
            - &orphan github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/orphan
        console:
          list-mode: lax
          files: ["!$test", "**/internal/console/**"]
          deny: *module
          allow:
            - *finding
        prompt:
          list-mode: lax
          files: ["!$test", "**/internal/prompt/**"]
          deny: *module
        offers-and-tasks:
          list-mode: lax
          files: ["!$test", "**/internal/vcd/{offer,tasklog}/**"]
          deny: *module
          allow:
            - *spi
            - *rest
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
        scaffold:
          list-mode: lax
          files: ["!$test", "**/internal/scaffold/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *connect
            - *guest
            - *join
            - *label
            - *usertext
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/manifest
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/offer
        evidence:
          list-mode: lax
          files: ["!$test", "**/internal/evidence/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *rest
            - *absence
            - *clash
            - *guest
            - *instance
            - *join
            - *machineclass
            - *problem
            - *record
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/manifest
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/tasklog
        explain:
          list-mode: lax
          files: ["!$test", "**/internal/explain/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *instance
            - *record
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/evidence
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting
        cli:
          list-mode: lax
          files: ["!$test", "**/internal/cli/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console
            - *api
            - *spi
            - &driver github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver
            - *join
            - &nodetemplate github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodetemplate
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/endpoint
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/resources
            - &manifest github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/manifest
            - &waiting github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting
            - *cluster
            - *machineclass
            - *record
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/evidence
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/explain
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/prompt
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/scaffold
            - *version
        loops:
          list-mode: lax
          files: ["!$test", "**/pkg/controller/internal/**", "!**/looptest/**", "!**/internal/gpu/**"]
          deny: *module
          allow:
            - *deadnode
            - *cluster
            - *drift
            - *inventory
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/meter
            - *api
            - *spi
            - *driver
            - *record
            - *join
            - *label
            - *leaving
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/annotationpatch
            - *safeyaml
            - *nodetemplate
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/endpoint
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/servingcert
            - *waiting
            - *version
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/lifecycle/sharedtoken
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gauge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events
        gpu-parts:
          list-mode: lax
          files: ["!$test", "**/internal/gpu/*/*.go"]
          deny: *module
          allow:
            - *api
            - *record
            - *safeyaml
            - *waiting
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/gpusettings
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/operator
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/pools
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/charts
        gpu:
          list-mode: lax
          files: ["!$test", "**/internal/gpu/*.go"]
          deny: *module
          allow:
            - *waiting
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/gpusettings
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/
        controller:
          list-mode: lax
          files: ["!$test", "**/pkg/controller/*.go"]
          deny: *module
          allow:
            - &pkg github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue
            - *version
        image-building:
          list-mode: lax
          files: ["!$test", "!**/internal/ociimage/**", "!**/hack/imagegen/**"]
          deny:
            - pkg: github.com/google/go-containerregistry
              desc: only the release tools build images
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/ociimage
              desc: only the release tools build images
        main:
          list-mode: lax
          files: ["!$test", "**/cmd/machine-controller/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console
            - *pkg
            - &cli github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cli
            - *version
        clusterconfig:
          list-mode: lax
          files: ["!$test", "**/internal/clusterconfig/**"]
          deny: *module
          allow:
            - *safeyaml
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/credentials
        session:
          list-mode: lax
          files: ["!$test", "**/internal/session/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *connect
            - *identity
            - *owner
            - *version
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterconfig
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/credentials
        nodevm:
          list-mode: lax
          files: ["!$test", "**/internal/nodevm/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *readcache
            - *owner
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterconfig
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/session
        configs:
          list-mode: lax
          files: ["!$test", "**/internal/{cloudcontroller,csi}/config/**"]
          deny: *module
          allow:
            - *safeyaml
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterconfig
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/credentials
        cloud-env:
          list-mode: lax
          files: ["!$test", "**/internal/cloudcontroller/env/**"]
          deny: *module
          allow:
            - *spi
            - *rest
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/session
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config
        cloud-nodes:
          list-mode: lax
          files: ["!$test", "**/internal/cloudcontroller/nodes/**"]
          deny: *module
          allow:
            - *deadnode
            - *api
            - *spi
            - *label
            - *owner
            - *record
            - *absence
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodevm
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env
        cloud-servicespec:
          list-mode: lax
          files: ["!$test", "**/internal/cloudcontroller/servicespec/**"]
          deny: *module
          allow:
            - *api
            - *owner
            - *usertext
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer
        cloud-services:
          list-mode: lax
          files: ["!$test", "**/internal/cloudcontroller/{services,members,orphans}/**"]
          deny: *module
          allow:
            - *api
            - *owner
            - *cluster
            - *leaving
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/annotationpatch
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/members
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/orphans
        cloud-controller:
          list-mode: lax
          files: ["!$test", "**/internal/cloudcontroller/**", "**/cmd/cloud-controller/**"]
          deny:
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver
              desc: the cloud controller works without Machines and classes
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller
              desc: the cloud controller works without Machines and classes
        cloud-provider-library:
          list-mode: lax
          files: ["!$test", "!**/internal/cloudcontroller/**", "!**/internal/testing/**", "!**/test/**"]
          deny:
            - pkg: k8s.io/cloud-provider
              desc: the machine controller must not link it
        csi-server:
          list-mode: lax
          files: ["!$test", "**/internal/csi/{contract,server}/**"]
          deny: *module
          allow:
            - *version
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi/contract
        csi-controller:
          list-mode: lax
          files: ["!$test", "**/internal/csi/{controller,nodefacts,storageclass}/**"]
          deny: *module
          allow:
            - *api
            - *usertext
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterconfig
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodevm
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/volume
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi/contract
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi/storageclass
        csi-driver:
          list-mode: lax
          files: ["!$test", "**/internal/csi/**", "**/cmd/csi-driver/**"]
          deny:
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver
              desc: the CSI driver works without Machines and classes
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller
              desc: the CSI driver works without Machines and classes
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller
              desc: the CSI driver works without the cloud controller
        configcheck:
          list-mode: lax
          files: ["!$test", "**/internal/configcheck/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *connect
            - *finding
            - *preflight
            - *version
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterconfig
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/credentials
        csi-commands:
          list-mode: lax
          files: ["!$test", "**/internal/csi/commands/**"]
          deny: *module
          allow:
            - *api
            - *spi
            - *finding
            - *identity
            - *manifest
            - *owner
            - *usertext
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterconfig
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/configcheck
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/nodevm
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/session
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/volume
        csi-node:
          list-mode: lax
          files: ["!$test", "**/internal/csi/{node,device}/**"]
          deny: *module
          allow:
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi/contract
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi/device
        gardener-library:
          list-mode: lax
          files: ["!$test", "!**/internal/extension/**", "!**/cmd/gardener-extension/**", "!**/internal/testing/gardenlet/**"]
          deny:
            - pkg: github.com/gardener/gardener/
              desc: only the extension and the stand-in for gardenlet link Gardener
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/extension
              desc: only the extension and the stand-in for gardenlet link Gardener
        shootconfig:
          list-mode: lax
          files: ["!$test", "**/internal/extension/{config,shootconfig,admission}/**"]
          deny:
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi
              desc: admission and the reading of a Shoot never call VCD
            - pkg: github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/extension/seed
              desc: admission and the reading of a Shoot never call VCD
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
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/loopdev
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/kubernetes
            - github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/csi/contract
            - *version
