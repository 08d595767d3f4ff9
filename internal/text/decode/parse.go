package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	syntaxError   = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// Split parses a file into its documents, and leaves out the empty ones.
func Split(file string, data []byte) ([]*Document, Problems) {
	var documents []*Document
	problems := parse(file, data, func(d *Document) bool {
		documents = append(documents, d)
		return true
	})
	return documents, problems
}

// IsEmpty reports whether Split would find neither a document nor a problem. It stops at the first document.
func IsEmpty(data []byte) bool {
	empty := true
	problems := parse("", data, func(*Document) bool {
		empty = false
		return false
	})
	return empty && problems == nil
}

// parse hands over each document for as long as yield returns true.
func parse(file string, data []byte, yield func(*Document) bool) Problems {
	data, problems := asYAML(file, data)
	if problems != nil {
		return problems
	}
	shared := newAllowance(len(data))
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return Problems{syntaxProblem(file, string(data), err.Error())}
		}
		roots := node.Content
		if roots[0].Kind == yaml.SequenceNode && roots[0].Style == yaml.FlowStyle { // This is a JSON array of documents.
			roots = roots[0].Content
		}
		for _, root := range roots {
			if !isNull(root) && !yield(newDocument(file, root, shared)) {
				return nil
			}
		}
	}
}

// syntaxProblem turns the parser's message into a problem, and names the cause where that is a common one.
func syntaxProblem(file, text, message string) Problem {
	// The parser gives no line for this, and quotes what may be a password.
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		before, _, _ := strings.Cut(text, "*"+match[1])
		return lineProblem(file, 1+strings.Count(before, "\n"),
			"this starts with *, so YAML takes it for an alias, and there is no such anchor; if it is text, quote it")
	}
	line := 1
	if match := syntaxError.FindStringSubmatch(message); match != nil && match[1] != "" {
		line, _ = strconv.Atoi(match[1]) // The pattern matched digits.
	}
	if strings.Contains(message, "exceeded max depth") {
		return lineProblem(file, line, fmt.Sprintf("this nests past the limit of %d levels", maxDepth))
	}

	// The parser may report the line before a tab, and seldom mentions the tab. When it does, the tab may be on any later line.
	lines := strings.Split(text, "\n")
	last := min(len(lines), line+1)
	if strings.Contains(message, " tab ") {
		last = len(lines)
	}
	for i := max(0, line-1); i < last; i++ {
		if startsWith(lines[i], "\t") {
			return lineProblem(file, i+1, "this line is indented with a tab, which YAML forbids; use spaces")
		}
	}
	for i := max(0, line-2); i < min(len(lines), line); i++ {
		if strings.HasPrefix(lines[i], "```") {
			return lineProblem(file, i+1, "this line is Markdown's, and not YAML; remove it")
		}
		if startsWith(lines[i], "//") {
			return lineProblem(file, i+1, "neither JSON nor YAML has // comments; remove this line, or start it with #")
		}
		if strings.Contains(lines[i], ":\u00a0") || startsWith(lines[i], "\u00a0") {
			return lineProblem(file, i+1, "this line has a no-break space, as text from a web page may; use a plain one")
		}
	}
	return lineProblem(file, line, "not valid YAML: "+syntaxError.ReplaceAllString(message, ""))
}

// startsWith looks past the indent, and the dashes of a list.
func startsWith(line, prefix string) bool {
	return strings.HasPrefix(strings.TrimLeft(line, " -"), prefix)
}
