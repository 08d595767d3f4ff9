//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/planner/planner/internal/state/files"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// A registry is a read-only OCI registry. It holds its contents by URL path.
type registry map[string]string

type blob struct{ mediaType, data string }

func digestOf(data string) string { return "sha256:" + files.Hash([]byte(data)) }

func (r registry) push(name, tag string, config, layer blob) {
	describe := func(b blob) string {
		r["/v2/"+name+"/blobs/"+digestOf(b.data)] = b.data
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, b.mediaType, digestOf(b.data), len(b.data))
	}
	const format = `{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`
	manifest := fmt.Sprintf(format, manifestType, describe(config), describe(layer))
	r["/v2/"] = "{}"
	r["/v2/"+name+"/manifests/"+tag] = manifest
	r["/v2/"+name+"/manifests/"+digestOf(manifest)] = manifest
}

func (r registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	data, found := r[request.URL.Path]
	if !found {
		http.NotFound(w, request)
		return
	}
	if strings.Contains(request.URL.Path, "/manifests/") {
		w.Header().Set("Content-Type", manifestType)
	}
	w.Header().Set("Docker-Content-Digest", digestOf(data))
	http.ServeContent(w, request, "", time.Time{}, strings.NewReader(data))
}
