package blueprint

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/kro"
	"github.com/bindery-kcp/bindery/providers/internal/offline"
)

func newImportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Print the Blueprint for a kro ResourceGraphDefinition",
		Long: `Print the Blueprint for each kro ResourceGraphDefinition in a file or a folder.

Workloads and operators' objects go into the backend. A comment above each
Blueprint says what you should review. If anything cannot be translated, the
command prints no Blueprint, and names the lines.`,
		Example: "  bindery blueprint import rgd.yaml > blueprint.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return importDefinitions(cmd.OutOrStdout(), args[0])
		},
	}
}

func importDefinitions(out io.Writer, path string) error {
	objects, err := offline.ReadObjects(path)
	if err != nil {
		return err
	}

	var buffer bytes.Buffer
	var errs []error
	for _, obj := range objects {
		if !kro.IsDefinition(obj.Unstructured) {
			continue
		}
		result, mistakes := kro.Translate(obj.Unstructured)
		for _, mistake := range mistakes {
			errs = append(errs, fmt.Errorf("%s: %q cannot be translated: %w", obj.SourceOf(mistake.Field), obj.GetName(), mistake))
		}
		buffer.WriteString("---\n")
		for _, note := range result.Notes {
			fmt.Fprintf(&buffer, "# Review: %s\n", note)
		}
		buffer.Write(result.Blueprint)
	}

	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	if buffer.Len() == 0 {
		return fmt.Errorf("%s: found no ResourceGraphDefinition", path)
	}
	_, err = buffer.WriteTo(out)
	return err
}
