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
	"golang.org/x/text/encoding/unicode/utf32"
)

// maxMarks bounds the parser's memory, which is some 200 bytes for each value, before it is given a file.
const maxMarks = 500_000

// asYAML returns a file as the UTF-8 that the parser reads, with every line where it was.
func asYAML(file string, data []byte) ([]byte, Problems) {
	data = bytes.ReplaceAll(toUTF8(data), []byte("\r\n"), []byte("\n"))
	// Files that were joined with cat have a byte order mark each.
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n\ufeff"), []byte("\n"))
	line, marks := 0, 0
	for text := range bytes.Lines(data) {
		line++
		if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			return nil, Problems{{Position{File: file, Line: line}, "this line is not UTF-8 or UTF-16 text; save the file as UTF-8"}}
		} else if marks += countMarks(text); marks > maxMarks {
			return nil, Problems{{Position{File: file, Line: line}, fmt.Sprintf("the file is past the limit of about %d values; split it", maxMarks)}}
		}
	}
	return fromJSON(data), nil
}

// toUTF8 goes by the byte order mark or, as YAML does, by the zeros around a first letter in ASCII.
func toUTF8(data []byte) []byte {
	starts := func(mark string) bool { return bytes.HasPrefix(data, []byte(mark)) }
	decoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder()
	switch {
	case starts("\xff\xfe\x00\x00") || starts("\x00\x00\xfe\xff"):
		decoder = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder()
	case starts("\xfe\xff") || starts("\x00"):
		decoder = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder()
	case !starts("\xff\xfe") && (len(data) < 2 || data[1] != 0):
		return data
	}
	// The decoder puts U+FFFD for what it cannot read. That must be refused, and not pass into a value.
	text, _ := decoder.Bytes(data)
	return bytes.ReplaceAll(text, []byte("\ufffd"), []byte{0xff})
}

// countMarks counts the signs that may start a value. YAML has line breaks beyond ASCII.
func countMarks(line []byte) (count int) {
	for i, sign := range line {
		switch beforeSpace := i+1 == len(line) || line[i+1] <= ' ' || line[i+1] >= utf8.RuneSelf; sign {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			if beforeSpace {
				count++
			}
		}
	}
	return count
}

// jsonEscape is one that YAML lacks, or an escaped backslash, which must not be taken for the start of one.
var jsonEscape = regexp.MustCompile(`\\\\|\\/|(?i:\\ud[89ab]..\\ud[c-f]..)`)

// plainJSON removes what YAML would take for an indent or a line break. JSON has a tab only as space, and the others only in text.
var plainJSON = strings.NewReplacer("\t", " ", "\u0085", `\u0085`, "\u2028", `\u2028`, "\u2029", `\u2029`)

// fromJSON makes YAML documents of a series of JSON values, as jq prints them. It returns anything else as it is.
func fromJSON(data []byte) []byte {
	var out []byte
	for decoder, start := json.NewDecoder(bytes.NewReader(data)), int64(0); ; start = decoder.InputOffset() {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil || (value[0] != '{' && value[0] != '[') {
			return data
		}
		lines := bytes.Count(data[start:decoder.InputOffset()-int64(len(value))], []byte("\n"))
		if start == 0 {
			out = bytes.Repeat([]byte("\n"), lines)
		} else {
			out = append(append(out, bytes.Repeat([]byte("\n"), max(lines, 1))...), "--- "...)
		}
		out = append(out, plainJSON.Replace(string(value))...)
	}
	return jsonEscape.ReplaceAllFunc(out, func(escape []byte) []byte {
		var text string
		if escape[1] == '\\' || json.Unmarshal([]byte(`"`+string(escape)+`"`), &text) != nil {
			return escape
		}
		return []byte(text)
	})
}
