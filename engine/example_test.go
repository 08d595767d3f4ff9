package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

// Zone is the client: here, a DNS zone in memory.
type Zone map[string]string

// Record is a kind. Its output is its fully qualified name.
type Record struct {
	Target engine.Value[string] `plan:"target,update"`
}

type RecordObject = engine.Object[Record, string]

func recordObject(name, target string) RecordObject {
	return RecordObject{ID: engine.ID[Record](name), Name: name, Spec: Record{engine.Known(target)}, Out: name + ".example.com"}
}

func (Record) Kind() string { return "dns.Record" }

func (Record) List(_ context.Context, zone Zone) (records []RecordObject, _ error) {
	for name, target := range zone {
		records = append(records, recordObject(name, target))
	}
	return records, nil
}

func (r Record) Create(_ context.Context, zone Zone, request engine.Request) (RecordObject, error) {
	zone[request.Name] = r.Target.Get()
	return recordObject(request.Name, r.Target.Get()), nil
}

func (r Record) Update(ctx context.Context, zone Zone, current RecordObject) (RecordObject, error) {
	return r.Create(ctx, zone, engine.Request{Name: current.Name})
}

func (Record) Delete(_ context.Context, zone Zone, record RecordObject) error {
	delete(zone, record.Name)
	return nil
}

// soleWriter stands where a real program has a lock.
type soleWriter struct{}

func (soleWriter) Held() error { return nil }

func Example() {
	ctx := context.Background()
	zone := Zone{"old": "192.0.2.9"}

	g := engine.NewGraph("example")
	dns := engine.NewScope(g, "dns", engine.Known(zone))
	api := engine.Add(dns, "api", Record{Target: engine.Known("192.0.2.1")})
	engine.Add(dns, "www", Record{Target: api.Out()}) // this is the edge

	plan, _, err := dryrun.Plan(ctx, g, engine.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := (dryrun.Report{Cluster: "example", Plan: plan}).WriteText(os.Stdout, dryrun.TextOptions{}); err != nil {
		log.Fatal(err)
	}
	if _, err := cloud.Apply(ctx, g, cloud.Approval{Plan: plan}, soleWriter{}, engine.Options{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(zone)

	// Output:
	// dns
	//   + dns.Record/api
	//       target = "192.0.2.1"
	//   - dns.Record/old
	//   + dns.Record/www
	//       target = (known after apply) from dns.Record/api
	//
	// Plan for example: 2 to create, 0 to update, 0 to replace, 1 to delete.
	// map[api:192.0.2.1 www:api.example.com]
}
