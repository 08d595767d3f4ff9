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

	"github.com/planner/planner/internal/node/console"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/store"
)

//go:embed bootstrap.sh.tmpl
var bootstrapText string

var bootstrapTemplate = template.Must(template.New("bootstrap").Funcs(template.FuncMap{"quote": ShellQuote}).Parse(bootstrapText))

// scriptData is what the template reads.
type scriptData struct {
	// Boot is the boot config, as JSON.
	Boot string
	// BootPath, Program, Unit and Log say where things go on the machine.
	BootPath, Program, Unit, Log string
	Builds                       []nodeconfig.Asset
	// Console is where a failure is reported, in a line that starts with Failed.
	Console, Failed string
	// Bucket is set if nodeup comes from the store, and Delivered if it comes over SSH.
	Bucket    *bucket
	Delivered bool
}

// A bucket is an S3 store, as curl reaches it.
type bucket struct {
	store.Address
	Server, Path string
}

func bucketAt(url string) (*bucket, error) {
	address, err := store.ParseURL(url)
	if err != nil {
		return nil, err
	}
	prefix := path.Join("/", address.Bucket, address.Prefix)
	return &bucket{Address: address, Server: address.RegionalServer(), Path: httpbinding.EscapePath(prefix, false)}, nil
}

// Bootstrap returns the parts that fetch nodeup, by architecture, and start it.
func Bootstrap(boot nodeconfig.Boot, nodeup map[string]nodeconfig.Asset) ([]Part, error) {
	boot.FormatVersion = nodeconfig.FormatVersion
	bootJSON, err := json.Marshal(boot)
	if err != nil {
		return nil, err
	}
	data := scriptData{
		Boot:      string(bootJSON),
		BootPath:  nodeconfig.BootPath,
		Program:   nodeconfig.ProgramPath,
		Unit:      nodeconfig.Unit,
		Log:       nodeconfig.LogPath,
		Console:   console.Path,
		Failed:    console.FailurePrefix,
		Delivered: boot.Delivered,
	}
	if boot.Store != "" {
		data.Bucket, err = bucketAt(boot.Store)
		if err != nil {
			return nil, err
		}
	}
	for _, arch := range slices.Sorted(maps.Keys(nodeup)) {
		data.Builds = append(data.Builds, nodeup[arch])
	}
	const usualSize = 4 << 10
	var script strings.Builder
	script.Grow(usualSize)
	if err := bootstrapTemplate.Execute(&script, data); err != nil {
		return nil, err
	}
	parts := []Part{{Name: "planner-nodeup", Type: Shell, Content: script.String()}}
	if boot.Delivered {
		parts = append(parts, hostKeyPart)
	}
	return parts, nil
}

// ShellQuote makes text one word of a shell command, whatever it holds.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
