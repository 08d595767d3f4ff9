package userdata

import (
	_ "embed"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/store"

	"github.com/planner/planner/internal/node/nodeconfig"
)

//go:embed bootstrap.sh.tmpl
var bootstrapText string

var bootstrapTemplate = template.Must(template.New("bootstrap").Funcs(template.FuncMap{"quote": ShellQuote}).Parse(bootstrapText))

// A bucket is a store as curl reaches it.
type bucket struct {
	store.Address
	Server, Path string
}

// Bootstrap returns the parts that fetch nodeup, by architecture, and start it.
func Bootstrap(boot nodeconfig.Boot, nodeup map[string]nodeconfig.Asset) ([]Part, error) {
	boot.FormatVersion = nodeconfig.FormatVersion
	bootJSON, err := json.Marshal(boot)
	if err != nil {
		return nil, err
	}
	data := struct {
		Boot, BootPath, Program, Unit, Log string
		Builds                             []nodeconfig.Asset
		Bucket                             *bucket
		Delivered                          bool
	}{string(bootJSON), nodeconfig.BootPath, nodeconfig.ProgramPath, nodeconfig.Unit, nodeconfig.LogPath, nil, nil, boot.Delivered}
	if boot.Store != "" {
		address, err := store.ParseURL(boot.Store)
		if err != nil {
			return nil, err
		}
		data.Bucket = &bucket{address, "https://s3." + address.Region + "." + awsapi.Domain(address.Region), httpbinding.EscapePath(path.Join("/", address.Bucket, address.Prefix), false)}
	}
	for _, arch := range slices.Sorted(maps.Keys(nodeup)) {
		data.Builds = append(data.Builds, nodeup[arch])
	}
	var script strings.Builder
	err = bootstrapTemplate.Execute(&script, data)
	parts := []Part{{Name: "planner-nodeup", Type: Shell, Content: script.String()}}
	if boot.Delivered {
		parts = append(parts, hostKeyPart)
	}
	return parts, err
}

// ShellQuote makes text one word of a shell command, whatever it holds.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
