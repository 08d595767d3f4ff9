// Package userdata renders the MIME document that cloud-init boots a machine from.
package userdata

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planner/planner/internal/state/files"
)

// Type is a part's MIME type.
type Type string

// The types of part.
const (
	Shell       Type = "text/x-shellscript"
	Boothook    Type = "text/cloud-boothook"
	CloudConfig Type = "text/cloud-config"
	// PowerShell is a script for Windows, which has no cloud-init.
	PowerShell Type = "text/x-powershell"
)

// Types lists the types that cloud-init reads.
var Types = []Type{Shell, Boothook, CloudConfig}

// A Part is one document for cloud-init.
type Part struct {
	Name    string `json:"name" doc:"The part's name, which must be unique in its group." default:"required"`
	Type    Type   `json:"type" doc:"The part's MIME type: text/x-shellscript, text/cloud-boothook or text/cloud-config. On eks, the group's family decides which types are allowed." default:"text/x-shellscript; on eks it depends on the family"`
	Content string `json:"content" doc:"The part's text. A script must start with a #! line." default:"required"`
}

const (
	maxLineLength    = 998 // RFC 5322
	base64LineLength = 76

	// mergeType appends lists. By default a later part's list, such as runcmd, replaces an earlier one's.
	mergeType = "list(append)+dict(no_replace,recurse_list)+str()"
)

// Check returns why cloud-init would not run the part.
func (p Part) Check() error {
	switch p.Type {
	case Shell:
		return checkScript(p.Content)
	case Boothook:
		return checkScript(strings.TrimPrefix(p.Content, "#cloud-boothook\n"))
	case CloudConfig:
		return checkCloudConfig(p.Content)
	}
	return nil
}

func checkScript(script string) error {
	first, _, _ := strings.Cut(script, "\n")
	if !strings.HasPrefix(first, "#!") {
		return errors.New("a script must start with a line such as #!/bin/sh")
	}
	if strings.HasSuffix(first, "\r") {
		return errors.New("the script's first line ends in a carriage return, which would keep it from running")
	}
	return nil
}

func checkCloudConfig(content string) error {
	var settings map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(content), &settings); err != nil {
		return fmt.Errorf("cloud-config must be a YAML mapping: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	if len(settings) == 0 {
		return errors.New("the cloud-config sets nothing")
	}
	return nil
}

// Render returns the parts as one MIME document. The same parts give the same bytes.
func Render(parts []Part) (string, error) {
	var body strings.Builder
	writer := multipart.NewWriter(&body)
	if err := writer.SetBoundary(boundary(parts)); err != nil {
		return "", err
	}
	fmt.Fprintf(&body, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", writer.Boundary())
	for i, part := range parts {
		if err := writePart(writer, i, part); err != nil {
			return "", err
		}
	}
	if err := writer.Close(); err != nil {
		return "", err
	}
	return body.String(), nil
}

func writePart(writer *multipart.Writer, index int, part Part) error {
	header := textproto.MIMEHeader{}
	header.Set("Content-Type", string(part.Type)+`; charset="utf-8"`)
	// cloud-init runs scripts in the order of their file names, not of the document.
	filename := fmt.Sprintf("%03d-%s", index, part.Name)
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
	if part.Type == CloudConfig {
		header.Set("Merge-Type", mergeType)
	}
	content := part.Content
	// An application's part is not read by cloud-init, and its reader, such as nodeadm, ignores the encoding header.
	isForApplication := strings.HasPrefix(string(part.Type), "application/")
	if !isForApplication && !survivesAsText(content) && !isPlainConfig(content) {
		header.Set("Content-Transfer-Encoding", "base64")
		content = wrappedBase64(content)
	}
	out, err := writer.CreatePart(header)
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, content)
	return err
}

// boundary returns a MIME boundary that no part contains.
func boundary(parts []Part) string {
	candidate := "planner-boundary"
	for slices.ContainsFunc(parts, func(p Part) bool { return strings.Contains(p.Content, candidate) }) {
		candidate = "planner-" + files.Hash([]byte(candidate))[:32]
	}
	return candidate
}

// survivesAsText reports whether cloud-init reads content back unchanged. It mangles what is not ASCII.
func survivesAsText(content string) bool {
	for line := range strings.Lines(content) {
		if len(line) > maxLineLength {
			return false
		}
	}
	return isPlainText(content)
}

func isPlainText(content string) bool {
	return !strings.ContainsFunc(content, func(r rune) bool { return r > '~' || (r < ' ' && r != '\n' && r != '\t') })
}

func wrappedBase64(content string) string {
	var out strings.Builder
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString([]byte(content))), base64LineLength) {
		out.Write(line)
		out.WriteString("\r\n")
	}
	return out.String()
}
