apiVersion: v2
name: prometheus-adapter
version: 1.0.0
description: A stand-in for the chart of this name. It runs nothing.
