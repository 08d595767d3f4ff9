package aws

import (
	"context"
	"fmt"
	"path"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/store"
)

// A DNSRecord is an alias in a hosted zone that exists. Its task's name is its own.
//
// A record has no tags, so the store says which is the cluster's: that one, for as long as it leads where the store says.
type DNSRecord struct {
	Zone   engine.Value[string] `plan:"zone,replace"`
	Target engine.Value[Alias]  `plan:"target,replace"`
	// Exists is always asked for, and is false if the store alone has it.
	Exists bool `plan:"exists,update,detail"`
	// Taken says that the zone has an address under the name.
	Taken engine.Value[bool] `plan:"-"`
}

type recordIntent struct {
	Zone   string `json:"zone"`
	Target Alias  `json:"target"`
}

const recordIntents store.Table[recordIntent] = "aws/dns"

type recordObject = engine.Object[DNSRecord, struct{}]

// Kind implements engine.Kind.
func (DNSRecord) Kind() string { return "aws.DNSRecord" }

// addressRecord returns a name's A or CNAME record, or nil.
func (c *Client) addressRecord(ctx context.Context, zone, name string) (*types.ResourceRecordSet, error) {
	found, err := c.route53().ListResourceRecordSets(ctx, &route53.ListResourceRecordSetsInput{HostedZoneId: &zone, StartRecordName: &name, MaxItems: sdk.Int32(20)})
	if err != nil {
		return nil, awsapi.UnlessMissing(err)
	}
	for _, record := range found.ResourceRecordSets {
		if *record.Name == name+"." && (record.Type == types.RRTypeA || record.Type == types.RRTypeCname) {
			return &record, nil
		}
	}
	return nil, nil
}

func (i recordIntent) isMet(ctx context.Context, c *Client, name string) (bool, error) {
	record, err := c.addressRecord(ctx, i.Zone, name)
	return record != nil && record.AliasTarget != nil && strings.EqualFold(strings.TrimSuffix(*record.AliasTarget.DNSName, "."), i.Target.Host), err
}

func (i recordIntent) change(ctx context.Context, c *Client, action types.ChangeAction, name string) error {
	_, err := c.route53().ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{HostedZoneId: &i.Zone, ChangeBatch: &types.ChangeBatch{Changes: []types.Change{{
		Action: action, ResourceRecordSet: &types.ResourceRecordSet{Name: &name, Type: types.RRTypeA, AliasTarget: &types.AliasTarget{DNSName: &i.Target.Host, HostedZoneId: &i.Target.Zone}},
	}}}})
	if err != nil { // an earlier attempt may have done it
		if met, readErr := i.isMet(ctx, c, name); readErr == nil && met == (action == types.ChangeActionCreate) {
			return nil
		}
	}
	return err
}

func (i recordIntent) object(name string, exists bool) recordObject {
	return recordObject{ID: engine.ID[DNSRecord](i.Zone + "/" + i.Target.Host + "/" + name), Name: name, Spec: DNSRecord{Zone: engine.Known(i.Zone), Target: engine.Known(i.Target), Exists: exists}}
}

func (r DNSRecord) intent() recordIntent { return recordIntent{r.Zone.Get(), r.Target.Get()} }

// List implements engine.Kind.
func (DNSRecord) List(ctx context.Context, c *Client) (objects []recordObject, _ error) {
	if c.Store == nil {
		return nil, nil
	}
	intents, err := recordIntents.ReadAll(ctx, c.Store)
	for name, intent := range intents {
		exists, err := intent.isMet(ctx, c, name)
		if err != nil {
			return nil, err
		}
		objects = append(objects, intent.object(name, exists))
	}
	// A name that outlived its balancer could come to lead to a stranger's.
	return objects, err
}

// Create implements engine.Kind.
func (r DNSRecord) Create(ctx context.Context, c *Client, request engine.Request) (recordObject, error) {
	return r.intent().object(request.Name, false), recordIntents.Row(request.Name).Write(ctx, c.Store, r.intent())
}

// Update makes the record, and never overwrites one.
func (r DNSRecord) Update(ctx context.Context, c *Client, current recordObject) (recordObject, error) {
	return r.intent().object(current.Name, true), r.intent().change(ctx, c, types.ChangeActionCreate, current.Name)
}

// Delete implements engine.Kind.
func (r DNSRecord) Delete(ctx context.Context, c *Client, object recordObject) error {
	if r.Exists {
		if err := r.intent().change(ctx, c, types.ChangeActionDelete, object.Name); err != nil {
			return err
		}
	}
	return recordIntents.Row(object.Name).Delete(ctx, c.Store)
}

// Review implements engine.Reviewer.
func (r DNSRecord) Review(p engine.Proposal[DNSRecord, struct{}]) (verdict engine.Verdict) {
	verdict.DeleteFirst = p.Action == engine.Replace
	had := p.Current.Spec
	if p.Action != engine.Delete && r.Taken.IsKnown() && r.Taken.Get() && (!had.Exists || had.Zone.Get() != r.Zone.Get()) {
		verdict.Refusal = "the zone has this name already, and planner did not make it; remove that record, or choose another name"
	}
	return verdict
}

// A Zone is a hosted zone, as it concerns one name.
type Zone struct {
	ID    string
	Taken bool
}

// FindZone returns the hosted zone with an ID or a name or, if that is empty, the closest one that holds the record.
func FindZone(ctx context.Context, c *Client, zone, record string, private bool) (Zone, error) {
	in := &route53.ListHostedZonesInput{}
	zones, err := awsapi.Pages(ctx, c.route53().ListHostedZones, in, &in.Marker,
		func(page *route53.ListHostedZonesOutput) ([]types.HostedZone, *string) {
			return page.HostedZones, page.NextMarker
		})
	if err != nil {
		return Zone{}, err
	}
	var closest string
	var ids []string
	for _, z := range zones {
		id, name := path.Base(*z.Id), strings.TrimSuffix(*z.Name, ".")
		fits := (zone == "" || strings.TrimSuffix(zone, ".") == name) && (z.Config != nil && z.Config.PrivateZone) == private
		if (!fits && zone != id) || !strings.HasSuffix("."+record, "."+name) || len(name) < len(closest) {
			continue
		} else if len(name) > len(closest) {
			closest, ids = name, nil
		}
		ids = append(ids, id)
	}
	if len(ids) == 0 {
		return Zone{}, fmt.Errorf("the account has no %s that can hold %s; make one, or go without a DNS name", strings.TrimSpace(map[bool]string{false: "public", true: "private"}[private]+" hosted zone "+zone), record)
	} else if len(ids) > 1 {
		return Zone{}, fmt.Errorf("several hosted zones are named %s (%s); give the ID of one as the zone", closest, strings.Join(ids, ", "))
	}
	existing, err := c.addressRecord(ctx, ids[0], record)
	return Zone{ids[0], existing != nil}, err
}
