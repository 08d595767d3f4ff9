apiVersion: v2
name: cloud
description: Removes the taint that a cloud's controller would
version: 1.0.0
