apiVersion: v2
name: cluster-autoscaler
version: 1.0.0
description: Stands in for the chart of this name, and renders the values that planner gives it.
