package kustomize

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/afero"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/planner/planner/internal/text/decode"
)

var (
	// remoteFile matches what the library would download, and remoteFolder what it would clone.
	remoteFile   = regexp.MustCompile(`(?i)^https?:`)
	remoteFolder = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+]*://|github\.com[/:]|[a-z][a-z0-9-]*@.*[/:])`)
)

// isRemote does not quote the address, which may hold a token.
const isRemote = "this is fetched from elsewhere, so it could change between a plan and its apply; " +
	"copy it into the repository, for example with `kustomize localize`"

// readFields reads all that a kustomization names. It rewrites the patches that are written in place.
func (t *Tree) readFields(p place, k *types.Kustomization) {
	for _, field := range []string{"helmCharts", "helmChartInflationGenerator"} {
		if p.document.Has(field + "[0]") {
			t.errorf(p.at("%s", field), "kustomize runs the helm command for this; list the chart under spec.addons instead")
		}
	}
	each(p, "resources", k.Resources, t.readResource)
	each(p, "bases", k.Bases, t.readResource)
	each(p, "components", k.Components, t.readResource)
	each(p, "crds", k.Crds, t.readData)
	each(p, "configurations", k.Configurations, t.readData)
	each(p, "generators", k.Generators, t.readPlugins)
	each(p, "transformers", k.Transformers, t.readPlugins)
	each(p, "validators", k.Validators, t.readPlugins)
	each(p, "replacements", k.Replacements, t.readReplacement)
	each(p, "vars", k.Vars, t.readVariable)
	each(p, "configMapGenerator", k.ConfigMapGenerator, func(p place, g types.ConfigMapArgs) { t.readPairs(p, g.KvPairSources, false) })
	each(p, "secretGenerator", k.SecretGenerator, func(p place, g types.SecretArgs) {
		t.secrets.names = append(t.secrets.names, g.Name)
		t.readPairs(p, g.KvPairSources, true)
	})
	t.readData(p.at("openapi.path"), k.OpenAPI["path"])
	for i, patch := range k.PatchesStrategicMerge {
		k.PatchesStrategicMerge[i] = types.PatchStrategicMerge(t.readPatch(p.at("patchesStrategicMerge[%d]", i), string(patch)))
	}
	t.readPatches(p, "patches", k.Patches)
	t.readPatches(p, "patchesJson6902", k.PatchesJson6902)
}

func each[T any](p place, field string, items []T, read func(place, T)) {
	for i, item := range items {
		read(p.at("%s[%d]", field, i), item)
	}
}

// read returns the file at a path that a kustomization holds, with the path that the library asks for.
func (t *Tree) read(p place, name string) (path string, data []byte, ok bool) {
	if remoteFile.MatchString(name) {
		t.errorf(p, isRemote)
		return "", nil, false
	}
	path = RealPath(t.files.FS, p.resolve(name))
	data, err := t.files.Read(path)
	if err != nil {
		t.errorf(p, "%v", err)
		return "", nil, false
	}
	if !IsWithin(p.dir, path) {
		t.errorf(p, "kustomize takes no file from outside its own folder, such as %s; move it, or make its folder a base",
			t.files.Name(path))
		return "", nil, false
	}
	return path, data, true
}

func (p place) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.dir, name)
}

// readData reads a file that the library gets as it is. It does nothing for an empty name.
func (t *Tree) readData(p place, name string) { t.dataOf(p, name) }

func (t *Tree) dataOf(p place, name string) []byte {
	if name == "" {
		return nil
	}
	path, data, ok := t.read(p, name)
	if ok {
		t.contents[path] = data
	}
	return data
}

// readYAML reads a file of objects or patches, and returns its documents.
func (t *Tree) readYAML(p place, name string) []*decode.Document {
	path, data, ok := t.read(p, name)
	if known, isRead := t.documents[path]; !ok || isRead {
		return known
	}
	file := t.files.Name(path)
	documents, problems := split(file, data)
	t.problems = append(t.problems, problems...)
	if len(problems) > 0 {
		return nil
	}
	if len(bytes.TrimSpace(data)) == 0 {
		t.Warnings = append(t.Warnings, file+" is blank, as when the command that wrote it has failed")
	}
	text, _ := decode.PlainText(file, data) // Split has reported its problems.
	if line := skippedLine(text); line > 0 {
		position := decode.Position{File: file, Line: line}
		t.problems = append(t.problems, decode.Problem{Position: position, Message: isSkipped})
	}
	t.contents[path] = t.secrets.take(text, filepath.Dir(path))
	t.documents[path] = documents
	for _, document := range documents {
		t.inOrder = append(t.inOrder, placed{document, place{document: document}})
	}
	return documents
}

const isSkipped = "kustomize would not read the document that starts here; put `---` on a line of its own"

// hiddenSeparator matches a separator that the library does not see, so that it would silently drop what follows:
// one with a document on the file's last line, or one after a line break from outside ASCII.
var hiddenSeparator = regexp.MustCompile(`\n---[ \t]+[^#\s][^\n]*\z|[\x{85}\x{2028}\x{2029}]---\s`)

// skippedLine returns the line of a hidden separator, or zero.
func skippedLine(text []byte) int {
	match := hiddenSeparator.FindIndex(text)
	if match == nil {
		return 0
	}
	return 1 + bytes.Count(text[:match[0]+1], []byte("\n"))
}

func (t *Tree) readResource(p place, name string) {
	if remoteFolder.MatchString(name) {
		t.errorf(p, isRemote)
		return
	}
	if isDir, _ := afero.IsDir(t.files.FS, p.resolve(name)); isDir {
		t.readFolder(p, RealPath(t.files.FS, p.resolve(name)))
		return
	}
	for _, document := range t.readYAML(p, name) {
		isList := strings.HasSuffix(document.Text("kind"), "List")
		if !isList && (document.Text("kind") == "" || document.Text("metadata", "name") == "") {
			t.errorf(place{document: document}, "an object needs a kind and a metadata.name; %s lists it as one", p.position())
		}
	}
}

// isInline reports whether a field that takes either has YAML, and not a path.
func isInline(text string) bool { return strings.Contains(text, "\n") || strings.HasPrefix(text, "{") }

// readPatch takes a path or a patch, and returns what the library is to be given in its place.
func (t *Tree) readPatch(p place, patch string) string {
	if isInline(patch) && !remoteFile.MatchString(patch) {
		return t.readInlinePatch(p, patch)
	}
	t.readYAML(p, patch)
	return patch
}

func (t *Tree) readInlinePatch(p place, patch string) string {
	for _, document := range t.parseInline(p, patch) {
		t.inOrder = append(t.inOrder, placed{document, p})
	}
	return string(t.secrets.take([]byte(patch), p.dir))
}

// parseInline returns the documents of a field that holds YAML as text.
func (t *Tree) parseInline(p place, text string) []*decode.Document {
	documents, problems := split("", []byte(text))
	for _, problem := range problems {
		t.errorf(p, "line %d of this text: %s", problem.Line, problem.Message)
	}
	return documents
}

// split also finds what the library would pass over or run away with, such as a repeated key or a bomb of aliases.
// It returns no document if there is any problem.
func split(file string, data []byte) ([]*decode.Document, decode.Problems) {
	documents, problems := decode.Split(file, data)
	for _, document := range documents {
		document.JSON(nil)
		problems = append(problems, document.Problems()...)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return documents, nil
}

func (t *Tree) readPatches(p place, field string, patches []types.Patch) {
	for i, patch := range patches {
		if patch.Path != "" {
			t.readYAML(p.at("%s[%d].path", field, i), patch.Path)
		}
		patches[i].Patch = t.readInlinePatch(p.at("%s[%d].patch", field, i), patch.Patch)
	}
}

// readPairs reads the sources of a generated ConfigMap or Secret. It checks what the library would quote in an error.
func (t *Tree) readPairs(p place, sources types.KvPairSources, isSecret bool) {
	pairs := slices.Clone(sources.LiteralSources)
	each(p, "literals", sources.LiteralSources, func(p place, literal string) {
		if strings.Index(literal, "=") < 1 {
			t.errorf(p, "expected KEY=VALUE")
		}
	})
	readVariables := func(p place, name string) {
		data := t.dataOf(p, name)
		if !utf8.Valid(data) || bytes.ContainsRune(data, 0) {
			t.errorf(p, "%s is not UTF-8 text; save it as that", name)
		}
		pairs = append(pairs, strings.Split(string(data), "\n")...)
	}
	each(p, "envs", sources.EnvSources, readVariables)
	readVariables(p.at("env"), sources.EnvSource)
	each(p, "files", sources.FileSources, func(p place, source string) {
		name := source[strings.Index(source, "=")+1:]
		if data := t.dataOf(p, name); isSecret {
			t.secrets.add(string(data))
		}
	})
	if !isSecret {
		return
	}
	for _, pair := range pairs {
		t.secrets.add(pair[strings.Index(pair, "=")+1:])
	}
}

// pluginFiles has each field in which one of the library's own generators and transformers names a file.
type pluginFiles struct {
	types.KvPairSources
	Path           string                   `json:"path"`
	Paths          []string                 `json:"paths"`
	TargetFilePath string                   `json:"targetFilePath"`
	Replacements   []types.ReplacementField `json:"replacements"`
}

// readPlugins reads an item of generators, transformers or validators.
func (t *Tree) readPlugins(p place, item string) {
	isDir, _ := afero.IsDir(t.files.FS, p.resolve(item))
	switch {
	case remoteFolder.MatchString(item) || remoteFile.MatchString(item):
		t.errorf(p, isRemote)
	case isDir: // What a folder builds to could name any file.
		t.errorf(p, "planner takes no folder here; name the files in it")
	case isInline(item):
		for _, document := range t.parseInline(p, item) {
			t.readPlugin(p, document)
		}
	default:
		for _, document := range t.readYAML(p, item) {
			t.readPlugin(place{document: document, dir: p.dir}, document)
		}
	}
}

func (t *Tree) readPlugin(p place, document *decode.Document) {
	kind := document.Text("kind")
	isOwn := document.Text("apiVersion") == konfig.BuiltinPluginApiVersion && slices.Contains(krusty.GetBuiltinPluginNames(), kind)
	if !isOwn || kind == "HelmChartInflationGenerator" {
		t.errorf(p, "this needs a plugin, and planner runs none; pipe `kustomize build` to `-f -` instead")
		return
	}
	var named pluginFiles
	if json.Unmarshal(document.JSON(nil), &named) != nil {
		t.errorf(p, "these are not the settings of a %s", kind)
		return
	}
	if named.Path != "" {
		t.readYAML(p.at("path"), named.Path)
	}
	t.readData(p.at("targetFilePath"), named.TargetFilePath)
	if kind == "SecretGenerator" {
		t.secrets.names = append(t.secrets.names, document.Text("metadata", "name"))
	}
	t.readPairs(p, named.KvPairSources, kind == "SecretGenerator")
	each(p, "paths", named.Paths, func(p place, patch string) { t.readPatch(p, patch) })
	each(p, "replacements", named.Replacements, t.readReplacement)
}
