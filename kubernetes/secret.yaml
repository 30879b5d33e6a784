# How to reach VMware Cloud Director, and what a new VM runs at its first boot.
# The sandbox writes its own copy of this Secret, with the simulator's address and login.
apiVersion: v1
kind: Secret
metadata:
  name: vcd
  namespace: shoot--dev--vcd
type: Opaque
stringData:
  url: https://vcd.example.com # as your browser shows it
  org: acme
  vdc: workers

  # Log in with a user name and password, or with an API token alone.
  username: gardener
  password: change-me
  # apiToken: change-me

  # TLS is verified against the system's authorities, unless you name your own.
  # caBundle: |
  #   -----BEGIN CERTIFICATE-----
  #   ...
  #   -----END CERTIFICATE-----
  # insecure: "true" # no verification at all; for a lab only
  # proxyURL: http://proxy.example.com:3128

  # Handed to cloud-init as it is. Gardener writes its own; without Gardener, put here what joins
  # your image to your cluster. MCM fills in the two placeholders for each Machine.
  userData: |
    #cloud-config
    write_files:
      - path: /var/lib/node/bootstrap-token
        permissions: "0600"
        content: <<BOOTSTRAP_TOKEN>>
      - path: /var/lib/node/machine-name
        content: <<MACHINE_NAME>>
    runcmd:
      - [systemctl, enable, --now, kubelet]
