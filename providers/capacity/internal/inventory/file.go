// Package inventory keeps the ledger's Instances in line with the operator's inventory file.
//
// Read parses and validates the file. The Controller runs on the leader: it watches the file, applies the
// differences to the ledger, and reports the result in the Inventory object. A file that is invalid changes nothing,
// and one that removes much of the stock waits for the operator's confirmation.
package inventory

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

const (
	maxInstances = 50_000
	// maxKeys limits one mapping, in which the merge key can be repeated.
	maxKeys = 32
)

// Read returns the entries of an inventory file. Its error describes the first mistake, with the line number.
func Read(name string) ([]Entry, error) {
	// Opening a named pipe would block for ever.
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: not a regular file", name)
	}

	var doc document
	if err := provider.DecodeFile(name, &doc); err != nil {
		return nil, err
	}
	if !doc.decoded {
		return nil, fmt.Errorf(`%s: line 1: the file is empty; to have no stock, write "instances: []"`, name)
	}
	return doc.entries, nil
}

// A document is the content of an inventory file. It is decoded from YAML nodes, not into a struct,
// so that each value is taken as it is written: the ID 007 must not become 7.
type document struct {
	entries []Entry
	// decoded stays false for an empty file, for which UnmarshalYAML is not called.
	decoded bool
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *document) UnmarshalYAML(node *yaml.Node) error {
	fields, err := decodeMapping(node, "count", "instances")
	if err != nil {
		return err
	}

	list := fields["instances"]
	if list.Kind != yaml.SequenceNode {
		return lineError(max(list.Line, node.Line), `"instances" is not a list; to have no stock, write "instances: []"`)
	}
	if len(list.Content) > maxInstances {
		return lineError(list.Line, "more than the limit of %d instances", maxInstances)
	}
	d.entries, err = decodeEntries(list.Content)
	if err != nil {
		return err
	}

	// Some tools write a whole number to JSON as 2.0.
	count, hasCount := fields["count"]
	if hasCount && strings.TrimSuffix(count.Value, ".0") != strconv.Itoa(len(d.entries)) {
		return lineError(count.Line, "the count is %.20q, but there are %d instances; the file may be half written",
			count.Value, len(d.entries))
	}
	d.decoded = true
	return nil
}

// decodeEntries decodes the list of instances. Two entries with a common identifier are refused,
// because they would be one machine that can be sold twice.
func decodeEntries(items []*yaml.Node) ([]Entry, error) {
	var entries []Entry
	firstLines := map[identifier]int{}
	for _, item := range items {
		entry, err := decodeEntry(item)
		if err != nil {
			return nil, err
		}
		for _, id := range identifiersOf(entry.InstanceSpec) {
			if first, taken := firstLines[id]; taken {
				return nil, lineError(item.Line, "the %s is given twice, first in line %d", id.describe(entry), first)
			}
			firstLines[id] = item.Line
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// An identifier is one of the values that identify a machine.
type identifier struct {
	field string
	value string
}

func identifiersOf(spec v1alpha1.InstanceSpec) []identifier {
	return []identifier{
		{field: "ID", value: ledger.InstanceName(spec.ID)},
		{field: "node name", value: ledger.NodeName(spec)},
		{field: "provider ID", value: ledger.ProviderID(spec)},
	}
}

// describe names an identifier of an entry in an error. It shows the ID as it is written, not the name of its Instance.
func (id identifier) describe(entry Entry) string {
	value := id.value
	if id.field == "ID" {
		value = entry.ID
	}
	return fmt.Sprintf("%s %q", id.field, value)
}

func lineError(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

// decodeMapping returns the values of a YAML mapping that may have only the allowed keys.
// It resolves aliases and merge keys, and leaves out null values.
func decodeMapping(node *yaml.Node, allowed ...string) (map[string]yaml.Node, error) {
	if err := checkKeys(node, allowed); err != nil {
		return nil, err
	}
	var raw map[string]yaml.Node
	if err := node.Decode(&raw); err != nil || raw == nil {
		return nil, lineError(node.Line, "not a mapping with the keys %s", strings.Join(allowed, ", "))
	}

	values := make(map[string]yaml.Node, len(raw))
	for key, value := range raw {
		if value.Kind == yaml.AliasNode {
			value = *value.Alias
		}
		if value.Tag != "!!null" {
			values[key] = value
		}
	}
	return values, nil
}

// checkKeys returns an error for the first key that is not allowed, in a mapping or in those that it merges.
// It must come before the decoding, which compares each key with every other one.
func checkKeys(node *yaml.Node, allowed []string) error {
	if node.Kind == yaml.AliasNode {
		return checkKeys(node.Alias, allowed)
	}
	if node.Kind != yaml.MappingNode {
		return nil
	}
	if len(node.Content)/2 > maxKeys {
		return lineError(node.Line, "more than the limit of %d keys in one mapping; the keys are %s", maxKeys, strings.Join(allowed, ", "))
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Tag != "!!merge" {
			if !slices.Contains(allowed, key.Value) {
				return lineError(value.Line, "the key %.40q is unknown; the keys are %s", key.Value, strings.Join(allowed, ", "))
			}
			continue
		}

		merged := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			merged = value.Content
		}
		for _, other := range merged {
			if err := checkKeys(other, allowed); err != nil {
				return err
			}
		}
	}
	return nil
}
