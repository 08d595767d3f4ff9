apiVersion: v2
name: network
description: Gives each node a pod network, as a CNI's own chart does
version: 1.0.0
