package nodeup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/schedule"
)

const (
	// copiesPort needs no login and no TLS, since all that it serves is sealed.
	copiesPort     = 3990
	copiesUnitName = "planner-snapshot-copies.service"
	copiesUnit     = `[Unit]
Description=Serve sealed snapshots of etcd to the cluster's other machines
After=` + nodeconfig.NetworkUnit + `
StartLimitIntervalSec=0

[Service]
ExecStart=` + nodeconfig.ProgramPath + ` nodeup serve-snapshots
Restart=always
RestartSec=5
CapabilityBoundingSet=
NoNewPrivileges=yes

[Install]
WantedBy=multi-user.target
`
	// copiesLimit is for an answer to begin. Some of the addresses that machines copy from may have no control plane.
	copiesLimit  = 3 * time.Second
	listingLimit = 1 << 16
)

// ServeSnapshots is the service from which the other machines copy a control plane's sealed snapshots, over the private network.
func ServeSnapshots(ctx context.Context, machine Machine, bootPath string, log *slog.Logger) error {
	n, err := configured(machine, bootPath, log)
	if err != nil {
		return err
	}
	if !n.sealsSnapshots() {
		return errors.New("this machine's snapshots are not sealed, so they are not served")
	}
	if err := n.readPlace(); err != nil {
		return err
	}
	server := &http.Server{
		Addr:              netip.AddrPortFrom(n.place.Private, copiesPort).String(),
		Handler:           http.HandlerFunc(n.serveSnapshot),
		ReadHeaderTimeout: copiesLimit,
		IdleTimeout:       time.Minute,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); ctx.Err() == nil {
		return err
	}
	return nil
}

// serveSnapshot answers with a file, or at the root with the files' names.
func (n *nodeup) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	kept, err := n.snapshotFolder().Files()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	wanted := strings.TrimPrefix(r.URL.Path, "/")
	if wanted == "" {
		fmt.Fprintln(w, strings.Join(kept, "\n"))
		return
	}
	i := slices.Index(kept, wanted)
	if i < 0 {
		http.NotFound(w, r)
		return
	}
	file, err := n.FS.Open(path.Join(nodeconfig.ScheduledFolder, kept[i]))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer file.Close()
	http.ServeContent(w, r, "", time.Time{}, file)
}

// copySnapshots fetches those of the control planes' newest snapshots that this machine lacks.
// What they no longer have stays here until newer ones displace it.
func (n *nodeup) copySnapshots(ctx context.Context) error {
	if !n.sealsSnapshots() {
		return nil
	}
	folder := n.snapshotFolder()
	present, err := folder.Files()
	if err != nil {
		return err
	}
	holders, err := findCopies(ctx, n.config.Snapshots.CopyFrom)
	if err != nil {
		return err
	}
	var errs []error
	for _, file := range schedule.Newest(slices.AppendSeq(slices.Clone(present), maps.Keys(holders))) {
		if slices.Contains(present, file) {
			continue
		}
		errs = append(errs, readCopy(ctx, holders[file], file, func(body io.Reader) error { return folder.Save(file, body) }))
	}
	return errors.Join(errs...)
}

// findCopies returns a control plane that has each file. It fails only if none answers.
func findCopies(ctx context.Context, controlPlanes []netip.Addr) (map[string]netip.Addr, error) {
	holders := map[string]netip.Addr{}
	var errs []error
	for _, address := range controlPlanes {
		err := readCopy(ctx, address, "", func(body io.Reader) error {
			listing, err := io.ReadAll(io.LimitReader(body, listingLimit))
			for file := range strings.FieldsSeq(string(listing)) {
				holders[file] = address
			}
			return err
		})
		if err != nil {
			errs = append(errs, err)
		}
	}
	if len(errs) == len(controlPlanes) {
		return nil, fmt.Errorf("no control plane serves its snapshots: %w", errors.Join(errs...))
	}
	return holders, nil
}

func readCopy(ctx context.Context, from netip.Addr, file string, read func(io.Reader) error) error {
	url := "http://" + netip.AddrPortFrom(from, copiesPort).String() + "/" + file
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	// A bare transport uses no proxy, and follows no redirect.
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: copiesLimit}).DialContext,
		ResponseHeaderTimeout: copiesLimit,
		DisableKeepAlives:     true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return read(response.Body)
}
