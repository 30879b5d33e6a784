apiVersion: v2
name: machine-controller-manager-provider-vcd
description: Gardener's machine-controller-manager, with the provider for VMware Cloud Director beside it
type: application
version: 0.1.0
