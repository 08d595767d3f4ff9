apiVersion: v2
name: report
description: Prints the shop's orders on a schedule
version: 1.0.0
