// Reads {schemas, queries}. Prints, for each query, what Microsoft's analyser objects to and its text literals.
require("@kusto/language-service-next/bridge");
require("@kusto/language-service-next/Kusto.Language.Bridge");

const { GlobalState, KustoCode, Symbols, Syntax } = Kusto.Language;
const { schemas, queries } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const tables = Object.entries(schemas).map(([name, columns]) => new Symbols.TableSymbol.$ctor7(name, columns));
const globals = GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor("db", tables));

const reports = queries.map((query) => {
  const code = KustoCode.ParseAndAnalyze(query, globals);
  return {
    errors: Bridge.toArray(code.GetDiagnostics()).map((diagnostic) => diagnostic.Message),
    literals: Bridge.toArray(code.Syntax.GetTokens())
      .filter((token) => token.Kind === Syntax.SyntaxKind.StringLiteralToken)
      .map((token) => token.Value),
  };
});
console.log(JSON.stringify(reports));
