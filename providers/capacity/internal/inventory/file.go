// Package inventory makes the ledger's Instances follow the operator's file.
package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

const maxInstances = 50_000

// An Entry is one instance of the file.
type Entry struct {
	v1alpha1.InstanceSpec
	line int
}

// A document is the content of the file. Values are taken as they are written, so that the ID 007 is not 7.
type document struct {
	entries []Entry
	read    bool
}

// Read returns the entries of a file, or its first mistake with the line.
func Read(name string) ([]Entry, error) {
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: not a regular file", name)
	}
	var d document
	if err := provider.DecodeFile(name, &d); err != nil {
		return nil, err
	}
	if !d.read {
		return nil, fmt.Errorf(`%s: line 1: the file is empty; to have no stock, write "instances: []"`, name)
	}
	return d.entries, nil
}

// marksOf returns what tells one machine from another.
func marksOf(spec v1alpha1.InstanceSpec) []string {
	return []string{fmt.Sprintf("ID %q", ledger.InstanceName(spec.ID)), fmt.Sprintf("node name %q", cmp.Or(spec.NodeName, spec.ID)), fmt.Sprintf("provider ID %q", ledger.ProviderID(spec))}
}

func mistake(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

// fields returns a mapping's values, with aliases and merge keys resolved, and without those that are null.
func fields(node *yaml.Node, known ...string) (map[string]yaml.Node, error) {
	var all map[string]yaml.Node
	if node.Decode(&all) != nil || all == nil {
		return nil, mistake(node.Line, "not a mapping with the keys %s", strings.Join(known, ", "))
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		value := all[key]
		if !slices.Contains(known, key) {
			return nil, mistake(value.Line, "the key %.40q is unknown; the keys are %s", key, strings.Join(known, ", "))
		}
		if value.Kind == yaml.AliasNode {
			value = *value.Alias
		}
		if all[key] = value; value.Tag == "!!null" {
			delete(all, key)
		}
	}
	return all, nil
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *document) UnmarshalYAML(node *yaml.Node) error {
	top, err := fields(node, "count", "instances")
	if err != nil {
		return err
	}
	list := top["instances"]
	if list.Kind != yaml.SequenceNode {
		return mistake(max(list.Line, node.Line), `"instances" is not a list; to have no stock, write "instances: []"`)
	}
	if len(list.Content) > maxInstances {
		return mistake(list.Line, "more than the limit of %d instances", maxInstances)
	}
	lines := map[string]int{}
	for _, item := range list.Content {
		entry, err := readEntry(item)
		if err != nil {
			return err
		}
		// Two instances with one record or one Node would be the same machine, sold twice.
		for _, mark := range marksOf(entry.InstanceSpec) {
			if first, taken := lines[mark]; taken {
				return mistake(item.Line, "the %s is given twice, first in line %d", strings.Replace(mark, ledger.InstanceName(entry.ID), entry.ID, 1), first)
			}
			lines[mark] = item.Line
		}
		d.entries = append(d.entries, entry)
	}
	if count, given := top["count"]; given && strings.TrimSuffix(count.Value, ".0") != strconv.Itoa(len(d.entries)) {
		return mistake(count.Line, "the count is %.20q, but there are %d instances; the file may be half written", count.Value, len(d.entries))
	}
	d.read = true
	return nil
}

func readEntry(node *yaml.Node) (Entry, error) {
	values, err := fields(node, "id", "offering", "nodeName", "providerID", "draining", "cleanedAt")
	if err != nil {
		return Entry{}, err
	}
	e := Entry{line: node.Line, InstanceSpec: v1alpha1.InstanceSpec{
		ID: values["id"].Value, Offering: values["offering"].Value, NodeName: values["nodeName"].Value, ProviderID: values["providerID"].Value,
	}}
	var errs []error
	check := func(key string, ok bool, rule string) {
		value, given := values[key]
		if given && (!ok || value.Kind != yaml.ScalarNode) {
			errs = append(errs, mistake(value.Line, "the %s %.140q is not %s", key, value.Value, rule))
		}
	}
	if e.ID == "" || e.Offering == "" {
		return e, mistake(node.Line, "an instance needs an id and an offering")
	}
	check("id", ledger.IDForm.MatchString(e.ID), ledger.IDRule)
	check("offering", ledger.IsName(e.Offering), "the name of an Offering")
	check("nodeName", e.NodeName == "" || len(validation.IsDNS1123Subdomain(e.NodeName)) == 0, "a name that a Node can have")
	check("providerID", len(e.ProviderID) <= 253 && !strings.ContainsFunc(e.ProviderID, func(r rune) bool { return r <= ' ' || r > '~' }), "up to 253 printable characters")
	if draining, given := values["draining"]; given {
		check("draining", yaml.Unmarshal([]byte(draining.Value), &e.Draining) == nil, "true or false")
	}
	if cleaned := values["cleanedAt"]; cleaned.Value != "" || len(cleaned.Content) > 0 {
		text := strings.Replace(cleaned.Value, " ", "T", 1)
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			at, err = time.Parse("2006-01-02T15:04:05Z0700", text) // As "date +%FT%T%z" writes it.
		}
		check("cleanedAt", err == nil, "a time with its zone, such as 2030-01-31T12:00:00Z")
		e.CleanedAt = new(metav1.NewMicroTime(at.Truncate(time.Microsecond)))
	}
	return e, errors.Join(errs...)
}
