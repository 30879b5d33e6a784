apiVersion: v2
name: crds
version: 0.0.0
description: The maker's chart keeps its CRDs in a sub-chart too.
