// Command planner plans and applies Kubernetes clusters.
package main

import (
	"os"

	"github.com/planner/planner/internal/cli"
)

func main() { os.Exit(cli.Main()) }
