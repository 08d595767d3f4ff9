package userdata

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/planner/planner/internal/nodeconfig"
)

//go:embed bootstrap.sh.tmpl
var bootstrapText string

var bootstrapTemplate = template.Must(template.New("bootstrap").Funcs(template.FuncMap{"quote": ShellQuote}).Parse(bootstrapText))

// Bootstrap returns the part that fetches nodeup, by architecture, and starts it.
func Bootstrap(boot nodeconfig.Boot, nodeup map[string]nodeconfig.Asset) (Part, error) {
	boot.FormatVersion = nodeconfig.FormatVersion
	bootJSON, err := json.Marshal(boot)
	if err != nil {
		return Part{}, err
	}
	data := struct {
		Boot, BootPath, Program, Unit, Log string
		Builds                             []nodeconfig.Asset
	}{string(bootJSON), nodeconfig.BootPath, nodeconfig.ProgramPath, nodeconfig.Unit, nodeconfig.LogPath, nil}
	for _, arch := range slices.Sorted(maps.Keys(nodeup)) {
		data.Builds = append(data.Builds, nodeup[arch])
	}
	var script strings.Builder
	err = bootstrapTemplate.Execute(&script, data)
	return Part{Name: "planner-nodeup", Type: Shell, Content: script.String()}, err
}

// ShellQuote makes text one word of a shell command, whatever it holds.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
