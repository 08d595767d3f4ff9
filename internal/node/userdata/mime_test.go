package userdata_test

import (
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/testing/testrig"
)

// awkwardText is made of what has a meaning in MIME or in a shell.
var awkwardText = rapid.Map(rapid.SliceOf(rapid.OneOf(
	rapid.SampledFrom([]string{
		"\n", "\r\n", "\r\n--planner-boundary\r\n", "--planner-boundary--",
		"'", `"`, "$(id)", "`id`", `\`, "世", strings.Repeat("x", 1000),
	}),
	rapid.StringMatching(`[ -~]{0,8}`),
)), func(pieces []string) string { return strings.Join(pieces, "") })

func TestAnyPartsParseBack(t *testing.T) {
	testrig.Property(t, func(r *rapid.T) {
		contents := rapid.SliceOfN(awkwardText, 1, 4).Draw(r, "contents")
		var parts []userdata.Part
		for _, content := range contents {
			parts = append(parts, userdata.Part{Name: "part", Type: userdata.Shell, Content: content})
		}
		document, err := userdata.Render(parts)
		testrig.Must(r, err)
		testrig.Equal(r, "the parts", parse(r, document), contents)
	})
}

func parse(t testrig.T, document string) (contents []string) {
	message, err := mail.ReadMessage(strings.NewReader(document))
	testrig.Must(t, err)
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	testrig.Must(t, err)
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return contents
		}
		testrig.Must(t, err)
		var body io.Reader = part
		if part.Header.Get("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, part)
		}
		content, err := io.ReadAll(body)
		testrig.Must(t, err)
		contents = append(contents, string(content))
	}
}

func TestQuotedTextStaysTextInAShell(t *testing.T) {
	testrig.Property(t, func(r *rapid.T) {
		text := awkwardText.Draw(r, "text")
		output, err := exec.Command("sh", "-c", "printf %s "+userdata.ShellQuote(text)).Output()
		testrig.Must(r, err)
		testrig.Equal(r, "the shell's word", string(output), text)
	})
}
