package controller

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/controller/sandbox"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/cloud"
)

func TestTheMetricsHaveTheFirstExpiryAndTheSnapshotsAge(t *testing.T) {
	read := func(status cluster.Status) map[string]float64 {
		var resource v1.PlannedCluster
		noteDates(&resource, status)
		values := map[string]float64{}
		for _, g := range newMetrics(nil, nil).gauges {
			_, name, _ := strings.Cut(g.description.String(), "planner_cluster_")
			name, _, _ = strings.Cut(name, `"`)
			if value, has := g.read(&resource); has {
				values[name] = value
			}
		}
		return values
	}
	now := time.Now()
	values := read(cluster.Status{
		Keysets:      []cluster.KeysetStatus{{Name: "ssh"}, {Name: "ca", Expires: now.AddDate(10, 0, 0)}},
		Machines:     []cluster.MachineStatus{{Name: "worker"}, {Name: "control", CertificatesExpire: now.AddDate(1, 0, 0)}},
		LastSnapshot: now.Add(-3 * time.Hour),
	})
	testrig.Equal(t, "the expiry", values["certificate_expiry_timestamp_seconds"], float64(now.AddDate(1, 0, 0).Unix()))
	testrig.Equal(t, "the age in hours", int(values["snapshot_age_seconds"]/3600), 3)
	testrig.Equal(t, "the metrics of a cluster that has neither", read(cluster.Status{}), map[string]float64{"ready": 0, "suspended": 0})
}

func TestAMessageIsRedactedBeforeItIsCut(t *testing.T) {
	in := input{credentials: sandbox.Credentials{Secrets: map[string][]byte{"TOKEN": []byte("sesame-0123456789")}}}
	for limit := 4; limit < 60; limit++ {
		text := in.clean("größe \x1b[2J sesame-0123456789 was refused by the server", limit)
		testrig.Lacks(t, text, "sesa", "\x1b")
		testrig.Equal(t, "whether it fits, and is text", len(text) <= limit && utf8.ValidString(text), true)
	}
}

func TestTheRecordOfAHugePlanFitsAndCoversNothing(t *testing.T) {
	change := engine.NewPart(engine.Create, "Object", "big", nil)
	for range 30_000 {
		change.Fields = append(change.Fields, engine.FieldChange{Path: rand.Text(), After: []byte("1")})
	}
	whole := cloud.Seal([]byte("key"), engine.Plan{Changes: []engine.Change{change}})
	record := pack(whole)
	kept, err := unpack(record)
	testrig.Must(t, err)
	testrig.Equal(t, "whether it fits, and is still that plan", len(record) <= maxRecord && kept.Is(whole), true)
	testrig.Fails(t, kept.Covers(whole), "Object/big")
}
