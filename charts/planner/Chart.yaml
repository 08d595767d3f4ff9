apiVersion: v2
name: planner
description: A controller that plans Kubernetes clusters at an interval, reports their drift, and applies approved plans
type: application
# `make dist` writes the release's version into these two.
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.31.0-0"
