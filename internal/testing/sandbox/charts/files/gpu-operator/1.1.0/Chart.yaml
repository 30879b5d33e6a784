apiVersion: v2
name: gpu-operator
version: 1.1.0
description: A stand-in for the chart of this name. It runs nothing.
