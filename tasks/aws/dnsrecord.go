package aws

import (
	"context"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/store"
)

// A DNSRecord is an alias in a hosted zone that exists. Its task has the record's name.
//
// A record has no tags, so the store says which are the cluster's. A record is the cluster's for as long as it points where the store says.
type DNSRecord struct {
	Zone   engine.Value[string] `plan:"zone,replace"`
	Target engine.Value[Alias]  `plan:"target,replace"`
	// Exists is true in every task. It is false in a listed object that the store has and the zone lacks.
	Exists bool `plan:"exists,update,detail"`
	// Taken says that the zone has an address under the name.
	Taken engine.Value[bool] `plan:"-"`
}

// A recordIntent is what the store has of a record. It is written before the record, and deleted after it.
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
	in := &route53.ListResourceRecordSetsInput{HostedZoneId: &zone, StartRecordName: &name, MaxItems: sdk.Int32(20)}
	found, err := c.route53().ListResourceRecordSets(ctx, in)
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

// find returns the zone's record of a name if that is an alias of the target, and else nil.
func (i recordIntent) find(ctx context.Context, c *Client, name string) (*types.ResourceRecordSet, error) {
	record, err := c.addressRecord(ctx, i.Zone, name)
	if err != nil || record == nil || record.AliasTarget == nil {
		return nil, err
	}
	if !strings.EqualFold(strings.TrimSuffix(*record.AliasTarget.DNSName, "."), i.Target.Host) {
		return nil, nil
	}
	return record, nil
}

// evaluatesHealth is the work of a record that someone has made to depend on its balancer's health.
const evaluatesHealth = "evaluateTargetHealth"

// change writes or deletes the record. It is no error if an earlier attempt has created or deleted it.
func (i recordIntent) change(ctx context.Context, c *Client, action types.ChangeAction, object recordObject) error {
	alias := &types.AliasTarget{DNSName: &i.Target.Host, HostedZoneId: &i.Target.Zone}
	// A delete must give the record as it is.
	alias.EvaluateTargetHealth = action == types.ChangeActionDelete && object.HasUnfinished(evaluatesHealth)
	record := &types.ResourceRecordSet{Name: &object.Name, Type: types.RRTypeA, AliasTarget: alias}
	_, err := c.route53().ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{
		HostedZoneId: &i.Zone,
		ChangeBatch:  &types.ChangeBatch{Changes: []types.Change{{Action: action, ResourceRecordSet: record}}},
	})
	if err == nil || action == types.ChangeActionUpsert {
		return err
	}
	shouldExist := action == types.ChangeActionCreate
	found, readErr := i.find(ctx, c, object.Name)
	if readErr == nil && (found != nil) == shouldExist {
		return nil
	}
	return err
}

func (i recordIntent) object(name string, exists bool) recordObject {
	return recordObject{
		ID:   engine.ID[DNSRecord](i.Zone + "/" + i.Target.Host + "/" + name),
		Name: name,
		Spec: DNSRecord{Zone: engine.Known(i.Zone), Target: engine.Known(i.Target), Exists: exists},
	}
}

func (r DNSRecord) intent() recordIntent {
	return recordIntent{Zone: r.Zone.Get(), Target: r.Target.Get()}
}

// List implements engine.Kind.
func (DNSRecord) List(ctx context.Context, c *Client) ([]recordObject, error) {
	if c.Store == nil {
		return nil, nil
	}
	stored, err := recordIntents.ReadAll(ctx, c.Store)
	if err != nil {
		return nil, err
	}
	var objects []recordObject
	for name, intent := range stored {
		record, err := intent.find(ctx, c, name)
		if err != nil {
			return nil, err
		}
		object := intent.object(name, record != nil)
		if record != nil && record.AliasTarget.EvaluateTargetHealth {
			object.Unfinished = []engine.Work{engine.NeedsUpdate(evaluatesHealth, true)}
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// Create writes only to the store, and leaves the zone to Update.
func (r DNSRecord) Create(ctx context.Context, c *Client, request engine.Request) (recordObject, error) {
	return r.intent().object(request.Name, false), recordIntents.Row(request.Name).Write(ctx, c.Store, r.intent())
}

// Update makes the record, and overwrites none but the cluster's own.
func (r DNSRecord) Update(ctx context.Context, c *Client, current recordObject) (recordObject, error) {
	action := types.ChangeActionCreate
	if current.Spec.Exists {
		action = types.ChangeActionUpsert
	}
	return r.intent().object(current.Name, true), r.intent().change(ctx, c, action, current)
}

// Delete implements engine.Kind.
func (r DNSRecord) Delete(ctx context.Context, c *Client, object recordObject) error {
	if r.Exists {
		if err := r.intent().change(ctx, c, types.ChangeActionDelete, object); err != nil {
			return err
		}
	}
	return recordIntents.Row(object.Name).Delete(ctx, c.Store)
}

// Review implements engine.Reviewer.
func (r DNSRecord) Review(p engine.Proposal[DNSRecord, struct{}]) (verdict engine.Verdict) {
	verdict.DeleteFirst = p.Action == engine.Replace
	if p.Action == engine.Delete || !r.Taken.IsKnown() || !r.Taken.Get() {
		return verdict
	}
	if had := p.Current.Spec; !had.Exists || had.Zone.Get() != r.Zone.Get() {
		verdict.Refusal = "the zone has this name already, and planner did not make it; remove that record, or choose another name"
	}
	return verdict
}
