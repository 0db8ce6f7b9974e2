package inventory

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// An Entry is one instance in the inventory file.
type Entry struct {
	v1alpha1.InstanceSpec
	line int
}

// decodeEntry decodes one item of the list of instances. Its error has a line for each invalid field.
func decodeEntry(node *yaml.Node) (Entry, error) {
	fields, err := decodeMapping(node, "id", "offering", "nodeName", "providerID", "internalIP", "externalIP", "draining", "cleanedAt")
	if err != nil {
		return Entry{}, err
	}

	e := Entry{
		line: node.Line,
		InstanceSpec: v1alpha1.InstanceSpec{
			ID:         fields["id"].Value,
			Offering:   fields["offering"].Value,
			NodeName:   fields["nodeName"].Value,
			ProviderID: fields["providerID"].Value,
			InternalIP: fields["internalIP"].Value,
			ExternalIP: fields["externalIP"].Value,
		},
	}
	if e.ID == "" || e.Offering == "" {
		return Entry{}, lineError(node.Line, "an instance needs an id and an offering")
	}

	errs := []error{
		checkField(fields, "id", ledger.IsID(e.ID), ledger.IDRule),
		checkField(fields, "offering", ledger.IsOfferingName(e.Offering), "the name of an Offering"),
		checkField(fields, "nodeName", isNodeName(e.NodeName), "a name that a Node can have"),
		checkField(fields, "providerID", isProviderID(e.ProviderID), "up to 253 printable characters"),
		checkField(fields, "internalIP", isIP(e.InternalIP), "an IP address"),
		checkField(fields, "externalIP", isIP(e.ExternalIP), "an IP address"),
	}
	if draining, isSet := fields["draining"]; isSet {
		err := yaml.Unmarshal([]byte(draining.Value), &e.Draining)
		errs = append(errs, checkField(fields, "draining", err == nil, "true or false"))
	}
	if cleanedAt := fields["cleanedAt"]; cleanedAt.Value != "" || len(cleanedAt.Content) > 0 {
		parsed, err := parseTime(cleanedAt.Value)
		e.CleanedAt = new(metav1.NewMicroTime(parsed.Truncate(time.Microsecond)))
		errs = append(errs, checkField(fields, "cleanedAt", err == nil, "a time with its zone, such as 2030-01-31T12:00:00Z"))
	}
	return e, errors.Join(errs...)
}

// checkField returns an error if a field is set, and is either not valid or not a scalar. rule describes a valid value.
func checkField(fields map[string]yaml.Node, key string, valid bool, rule string) error {
	value, isSet := fields[key]
	if !isSet {
		return nil
	}
	if valid && value.Kind == yaml.ScalarNode {
		return nil
	}
	return lineError(value.Line, "the %s %.140q is not %s", key, value.Value, rule)
}

func isNodeName(name string) bool {
	return name == "" || len(validation.IsDNS1123Subdomain(name)) == 0
}

func isIP(text string) bool {
	address, err := netip.ParseAddr(text)
	return text == "" || (err == nil && address.Zone() == "")
}

func isProviderID(id string) bool {
	isNotPrintable := func(r rune) bool { return r <= ' ' || r > '~' }
	return len(id) <= 253 && !strings.ContainsFunc(id, isNotPrintable)
}

// parseTime accepts RFC 3339. It also accepts a space in place of the T, and a zone without a colon,
// which is what "date +%FT%T%z" prints.
func parseTime(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	if parsed, err := time.Parse(time.RFC3339, text); err == nil {
		return parsed, nil
	}
	return time.Parse("2006-01-02T15:04:05Z0700", text)
}
