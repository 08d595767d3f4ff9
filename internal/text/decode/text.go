package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxMarks bounds the parser's memory, which is some 200 bytes for each value, before it is given a file.
const maxMarks = 500_000

const notText = "this line is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8"

// asYAML returns a file as the UTF-8 that the parser reads, with every line where it was.
func asYAML(file string, data []byte) ([]byte, Problems) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, Problems{lineProblem(file, 1, notText)}
	}
	// The last is for files that were joined with cat, which have a byte order mark each.
	for _, lineBreak := range []string{"\r\n", "\r", "\n\ufeff"} {
		if bytes.Contains(text, []byte(lineBreak)) {
			text = bytes.ReplaceAll(text, []byte(lineBreak), []byte("\n"))
		}
	}

	// The decoder puts U+FFFD for what it cannot read, which must not pass into a value. Only in valid UTF-8 is it surely the user's own.
	isUTF8 := utf8.Valid(data)
	number, marks := 0, 0
	for line := range bytes.Lines(text) {
		number++
		if bytes.ContainsRune(line, 0) || (!isUTF8 && bytes.ContainsRune(line, utf8.RuneError)) {
			return nil, Problems{lineProblem(file, number, notText)}
		}
		marks += countMarks(line)
		if marks > maxMarks {
			message := fmt.Sprintf("the file is past the limit of about %d values; split it", maxMarks)
			return nil, Problems{lineProblem(file, number, message)}
		}
	}
	return fromJSON(text), nil
}

// countMarks counts the signs that may start a value.
func countMarks(line []byte) (count int) {
	for i, sign := range line {
		switch sign {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			// These count before a space or a line break, and YAML has line breaks beyond ASCII.
			if i+1 == len(line) || line[i+1] <= ' ' || line[i+1] >= utf8.RuneSelf {
				count++
			}
		}
	}
	return count
}

// JSON is read by the YAML parser too, which gives each value its line and column. That parser differs from JSON in a few ways:
// it lacks two escapes, takes a tab for an indent and three more characters for line breaks, and needs --- between two values.
var (
	// jsonEscape matches an escape that YAML lacks, or an escaped backslash, which must not be taken for the start of one.
	jsonEscape = regexp.MustCompile(`\\\\|\\/|(?i:\\ud[89ab]..\\ud[c-f]..)`)
	// jsonSpaces is safe because JSON has a tab only between values, and the others only in strings.
	jsonSpaces = strings.NewReplacer("\t", " ", "\u0085", `\u0085`, "\u2028", `\u2028`, "\u2029", `\u2029`)
)

// fromJSON makes YAML documents of a series of JSON objects or arrays, as jq prints them. It returns anything else as it is.
func fromJSON(data []byte) []byte {
	var out []byte
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		previousEnd := int(decoder.InputOffset())
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return jsonEscape.ReplaceAllFunc(out, unescape)
		}
		if err != nil || (value[0] != '{' && value[0] != '[') {
			return data
		}
		start := int(decoder.InputOffset()) - len(value)
		lineBreaks := bytes.Count(data[previousEnd:start], []byte("\n"))
		separator := strings.Repeat("\n", lineBreaks)
		if previousEnd > 0 {
			separator = strings.Repeat("\n", max(lineBreaks, 1)) + "--- "
		}
		out = append(out, separator...)
		out = append(out, jsonSpaces.Replace(string(value))...)
	}
}

// unescape returns the character that a match of jsonEscape stands for. It leaves a backslash escaped.
func unescape(escape []byte) []byte {
	var text string
	if escape[1] == '\\' || json.Unmarshal([]byte(`"`+string(escape)+`"`), &text) != nil {
		return escape
	}
	return []byte(text)
}
