package userdata

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// WithoutHeaders returns parts that do the same as the given ones, and need no MIME header but their Content-Type.
// It is for a document that a program takes apart and puts together again. A part that needs no other header stays as it is.
func WithoutHeaders(parts []Part) ([]Part, error) {
	configs := 0
	for _, part := range parts {
		if part.Type == CloudConfig {
			configs++
		}
	}
	parts = slices.Clone(parts)
	for i, part := range parts {
		switch {
		case part.Type == CloudConfig:
			content, err := plainCloudConfig(part.Content, configs > 1)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", part.Name, err)
			}
			parts[i].Content = content
		case (part.Type == Shell || part.Type == Boothook) && !survivesAsText(part.Content):
			parts[i].Content = unpackingScript(strings.TrimPrefix(part.Content, "#cloud-boothook\n"))
		}
	}
	return parts, nil
}

// unpackingScript returns a script in ASCII that runs another. It writes that beside itself, since /tmp may allow no programs.
func unpackingScript(script string) string {
	const format = `#!/bin/sh
set -e
script=$(mktemp "$0.XXXXXX")
trap 'rm -f "$script"' EXIT
base64 -d >"$script" <<'END-OF-SCRIPT'
%sEND-OF-SCRIPT
chmod 700 "$script"
"$script"
`
	var encoded strings.Builder
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString([]byte(script))), base64LineLength) {
		encoded.Write(line)
		encoded.WriteByte('\n')
	}
	return fmt.Sprintf(format, encoded.String())
}

// plainConfigStart marks what plainCloudConfig has written. That is never encoded, although a quoted value may make a long line.
const plainConfigStart = "#cloud-config\n# Rewritten in ASCII by planner.\n"

func isPlainConfig(content string) bool {
	return strings.HasPrefix(content, plainConfigStart) && isPlainText(content)
}

// plainCloudConfig returns the same settings in ASCII. With merges, they say themselves how they merge with those of other parts.
func plainCloudConfig(content string, merges bool) (string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(content), &document); err != nil {
		return "", err
	}
	if len(document.Content) == 0 || isPlainConfig(content) {
		return content, nil
	}
	settings := document.Content[0]
	needsMergeKey := merges && !hasMergeKey(settings)
	if !needsMergeKey && survivesAsText(content) {
		return content, nil
	}
	if needsMergeKey {
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: "merge_how"}
		settings.Content = append(settings.Content, key, &yaml.Node{Kind: yaml.ScalarNode, Value: mergeType})
	}
	quoteAwkwardText(settings)
	text, err := yaml.Marshal(settings)
	if err != nil {
		return "", err
	}
	return plainConfigStart + escapeQuoted(string(text)), nil
}

func hasMergeKey(settings *yaml.Node) bool {
	for pair := range slices.Chunk(settings.Content, 2) {
		if pair[0].Value == "merge_how" || pair[0].Value == "merge_type" {
			return true
		}
	}
	return false
}

// quoteAwkwardText drops the comments, and puts whatever needs escapes in double quotes. Other values keep their style, and so their type.
func quoteAwkwardText(node *yaml.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	if node.Kind == yaml.ScalarNode && !survivesAsText(node.Value) {
		node.Style = node.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteAwkwardText(child)
	}
}

// escapeQuoted makes YAML ASCII, given that all else is in double quotes.
func escapeQuoted(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r > '~' {
			fmt.Fprintf(&out, `\U%08X`, r)
			continue
		}
		out.WriteRune(r)
	}
	return out.String()
}
