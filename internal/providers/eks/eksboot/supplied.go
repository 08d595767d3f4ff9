package eksboot

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/planner/planner/internal/node/userdata"
)

// CheckSupplied returns why a node would not boot from the user data of someone else's launch template.
// With a stock image, EKS must be able to merge its join step into it.
func CheckSupplied(family Family, data []byte, stock bool) error {
	document, compressed := userdata.Expand(data)
	start := strings.ToLower(strings.TrimSpace(document))
	isMIME := strings.HasPrefix(start, "mime-version") || strings.HasPrefix(start, "content-type")
	system := family.System()
	switch {
	case document == "" && !stock:
		return errors.New("it names an image, so EKS adds no join step, and it has no user data to join by")
	case document == "":
	case compressed && stock:
		return errors.New("its user data is compressed, and EKS could not add its join step to that")
	case isMIME && system != Bottlerocket && system != Windows:
		return checkMIME(document, stock && family == AL2023)
	case !stock: // only the image knows what it reads
	case system == Bottlerocket:
		if _, err := toml.Decode(document, &struct{}{}); err != nil {
			return fmt.Errorf("its user data must be TOML: %w", err)
		}
	case system == Windows && !strings.Contains(start, "<powershell>"):
		return errors.New("its user data must be a <powershell> block")
	case system != Windows:
		return errors.New("its user data must be MIME multipart, or EKS cannot add its join step")
	}
	return nil
}

func checkMIME(document string, isAL2023 bool) error {
	const malformed = "its user data is not sound MIME, " +
		"in which a blank line follows each set of headers and a last boundary ends in --: %w"
	message, err := mail.ReadMessage(strings.NewReader(document))
	if err != nil {
		return fmt.Errorf(malformed, err)
	}
	kind, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil || !strings.HasPrefix(kind, "multipart/") {
		return fmt.Errorf(malformed, errors.New("its Content-Type is not multipart"))
	}
	reader := multipart.NewReader(message.Body, parameters["boundary"])
	for number := 1; ; number++ {
		part, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // a document that ends too soon wraps it
			return nil
		}
		var content []byte
		if err == nil {
			content, err = io.ReadAll(part)
		}
		if err != nil {
			return fmt.Errorf(malformed, fmt.Errorf("part %d: %w", number, err))
		}
		if isAL2023 && callsBootstrap(string(content)) {
			return fmt.Errorf("part %d of its user data calls %s, which on AL2023 only fails", number, bootstrapScript)
		}
	}
}
