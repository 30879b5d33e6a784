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

  # What a VM runs at its first boot. Gardener writes its own. Remove this key for a class with
  # `join: {method: kubeadm}`, which installs and joins by itself; see machine-class-kubeadm.yaml.
  # This example is for a template that has kubeadm already. Take the address and the hash from
  # `kubeadm token create --print-join-command`. The placeholders are filled in for each Machine.
  userData: |
    #cloud-config
    runcmd:
      - >-
        kubeadm join api.example.com:6443 --node-name <<MACHINE_NAME>> --token <<BOOTSTRAP_TOKEN>>
        --discovery-token-ca-cert-hash sha256:change-me
