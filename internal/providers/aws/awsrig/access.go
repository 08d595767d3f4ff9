//go:build linux

package awsrig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/beevik/etree"
)

// accesses returns the permissions that a call needs, with the resource types and condition keys of AWS's Service Authorization Reference.
// The caller holds the mutex, unless the call is to S3.
func (a *Account) accesses(c call) []access {
	one := func(resource string) []access { return []access{{action: c.String(), resource: resource}} }
	switch {
	case c.String() == "sts:GetCallerIdentity":
		return nil
	case c.service == "s3":
		return one("arn:aws:s3:::" + strings.Trim(c.URL.Path, "/"))
	case c.service == "ssm":
		return one("arn:aws:ssm:" + c.region + "::parameter" + fieldsOf(c).Name)
	case c.service == "sqs" && c.action != "ListQueues":
		return a.queueAccesses(c)
	case c.isRead() && c.action != "GetConsoleOutput":
		return one("*")
	}
	switch c.service {
	case "ec2":
		return a.ec2Accesses(c)
	case "iam":
		return a.iamAccesses(c)
	case "autoscaling":
		return a.scalingAccesses(c)
	case "elasticloadbalancing":
		return a.balancerAccesses(c)
	case "eks":
		return a.eksAccesses(c)
	case "events":
		return a.ruleAccesses(c)
	case "logs":
		return a.logAccesses(c)
	case "route53":
		return recordAccesses(c)
	}
	return one("*")
}

func (a *Account) arn(service, resource string) string {
	return "arn:aws:" + service + ":" + Region + ":" + a.ID + ":" + resource
}

// formTags returns the tags that a form lists under a field, such as Tags.member.
func formTags(form url.Values, field string) map[string]string {
	tags := map[string]string{}
	for i := 1; form.Has(fmt.Sprintf("%s.%d.Key", field, i)); i++ {
		tags[form.Get(fmt.Sprintf("%s.%d.Key", field, i))] = form.Get(fmt.Sprintf("%s.%d.Value", field, i))
	}
	return tags
}

// tagsIn returns the tags that an answer lists at a path. EC2 spells their fields in lower case.
func tagsIn(e *etree.Element, path string) map[string]string {
	tags := map[string]string{}
	for _, tag := range e.FindElements(path) {
		tags[cmp.Or(text(tag, "key"), text(tag, "Key"))] = cmp.Or(text(tag, "value"), text(tag, "Value"))
	}
	return tags
}

func requested(tags map[string]string) conditionKeys {
	return conditionKeys{}.withTags(requestTag, tags)
}

func (a *Account) balancerAccesses(c call) []access {
	get := c.form.Get
	tags := formTags(c.form, "Tags.member")
	keys := requested(tags)
	var made string
	switch {
	case c.action == "CreateTargetGroup":
		made = "targetgroup/" + get("Name") + "/*"
	case c.action == "CreateLoadBalancer" && get("Type") == "network":
		made = "loadbalancer/net/" + get("Name") + "/*"
	case c.action == "CreateLoadBalancer":
		made = "loadbalancer/" + cmp.Or(get("LoadBalancerName"), "app/"+get("Name")+"/*")
	default:
		return []access{a.onBalancer(c, keys)}
	}
	arn := a.arn(c.service, made)
	all := []access{{c.String(), arn, keys}}
	if len(tags) > 0 {
		all = append(all, access{elb + "AddTags", arn, keys.with(elb+"CreateAction", c.action)})
	}
	if c.action == "CreateLoadBalancer" {
		all = append(all, access{action: "ec2:GetSecurityGroupsForVpc", resource: "*"})
	}
	return all
}

// onBalancer returns the access to a balancer, listener or target group that should exist.
func (a *Account) onBalancer(c call, keys conditionKeys) access {
	get := c.form.Get
	arn := cmp.Or(get("ListenerArn"), get("LoadBalancerArn"), get("TargetGroupArn"), get("ResourceArns.member.1"))
	which := []string{"ResourceArns.member.1", arn}
	if arn == "" {
		name := cmp.Or(get("LoadBalancerName"), get("LoadBalancerNames.member.1"))
		arn = a.arn(c.service, "loadbalancer/"+name)
		which = []string{"Version", "2012-06-01", "LoadBalancerNames.member.1", name}
	}
	described := a.ask(elb+"DescribeTags", which...)
	if strings.Contains(text(described, "//Code"), "NotFound") {
		return access{action: c.String()}
	}
	// moto writes "app" in the ARNs of network balancers and their listeners too.
	if _, rest, isApp := strings.Cut(arn, "/app/"); isApp {
		name, _, _ := strings.Cut(rest, "/")
		if balancer := a.balancer("LoadBalancerName", name); balancer != nil && text(balancer, "Type") == "network" {
			arn = strings.Replace(arn, "/app/", "/net/", 1)
		}
	}
	return access{c.String(), arn, keys.withTags(resourceTag, tagsIn(described, "//Tags/member"))}
}

// jsonFields are those that say what a request in JSON is about, and those of the answers that list tags.
type jsonFields struct {
	Name, Rule, QueueName, QueueURL, LogGroupName, ResourceARN string
	Targets                                                    []struct{ Arn string }
	Tags                                                       json.RawMessage
}

func fieldsOf(c call) (fields jsonFields) {
	_ = json.Unmarshal(c.body, &fields) // The service refuses a body that is not JSON.
	return fields
}

// tags reads them as a map or as a list, since the services differ.
func (f jsonFields) tags() map[string]string {
	tags := map[string]string{}
	var list []struct{ Key, Value string }
	if json.Unmarshal(f.Tags, &list) != nil {
		_ = json.Unmarshal(f.Tags, &tags) // There may be none.
	}
	for _, tag := range list {
		tags[tag.Key] = tag.Value
	}
	return tags
}

// askTags returns the tags in moto's answer to a request in JSON that has one field.
func (a *Account) askTags(service, target, field, value string) map[string]string {
	c := ownCall(service + ":")
	c.form, c.body = nil, fmt.Appendf(nil, "{%q: %q}", field, value)
	c.Header.Set("X-Amz-Target", target)
	c.Header.Set("Content-Type", "application/x-amz-json-1.0")
	return fieldsOf(call{body: a.forward(c).body}).tags()
}

// withTagging returns an access, and the right to tag as well if the call brings tags.
func withTagging(wanted access, tagAction string, tags map[string]string) []access {
	wanted.keys = wanted.keys.withTags(requestTag, tags)
	if len(tags) == 0 {
		return []access{wanted}
	}
	return []access{wanted, {tagAction, wanted.resource, wanted.keys}}
}

func (a *Account) queueAccesses(c call) []access {
	in := fieldsOf(c)
	name := cmp.Or(in.QueueName, path.Base(in.QueueURL))
	has := a.askTags("sqs", "AmazonSQS.ListQueueTags", "QueueUrl", cmp.Or(in.QueueURL, name))
	return withTagging(access{c.String(), a.arn("sqs", name), conditionKeys{}.withTags(resourceTag, has)}, "sqs:TagQueue", in.tags())
}

func (a *Account) ruleAccesses(c call) []access {
	in := fieldsOf(c)
	arn := cmp.Or(in.ResourceARN, a.arn("events", "rule/"+cmp.Or(in.Name, in.Rule)))
	keys := conditionKeys{}.withTags(resourceTag, a.askTags("events", "AWSEvents.ListTagsForResource", "ResourceARN", arn))
	for _, target := range in.Targets {
		keys["events:TargetArn"] = append(keys["events:TargetArn"], target.Arn)
	}
	return withTagging(access{c.String(), arn, keys}, "events:TagResource", in.tags())
}

func (a *Account) logAccesses(c call) []access {
	in := fieldsOf(c)
	arn := cmp.Or(in.ResourceARN, a.arn("logs", "log-group:"+in.LogGroupName+":log-stream:"))
	return withTagging(access{action: c.String(), resource: arn}, "logs:TagResource", in.tags())
}

func recordAccesses(c call) []access {
	const prefix = "route53:ChangeResourceRecordSets"
	keys := conditionKeys{}
	for _, record := range (reply{body: c.body}).root().FindElements("//ResourceRecordSet") {
		name := strings.ToLower(strings.TrimSuffix(text(record, "Name"), "."))
		keys[prefix+"NormalizedRecordNames"] = append(keys[prefix+"NormalizedRecordNames"], name)
		keys[prefix+"RecordTypes"] = append(keys[prefix+"RecordTypes"], text(record, "Type"))
	}
	zone := path.Base(path.Dir(path.Clean(c.URL.Path)))
	return []access{{c.String(), "arn:aws:route53:::hostedzone/" + zone, keys}}
}
