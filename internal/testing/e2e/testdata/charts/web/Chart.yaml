apiVersion: v2
name: web
description: A pod that needs a working node
version: 1.0.0
