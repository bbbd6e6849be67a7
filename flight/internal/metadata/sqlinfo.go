package metadata

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	pb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"

	"warpflight/exec/arrowio"
	"warpflight/exec/catalog"
	"warpflight/internal/version"
	"warpflight/plan/sql"
)

// unlimited is also what a limit says when it is unknown, or of something that does not exist.
const unlimited = int64(0)

// identifierBytes is the length of the longest name that PostgreSQL's grammar keeps whole.
const identifierBytes = int64(63)

func bits[T ~int32](members ...T) (mask int32) {
	for _, member := range members {
		mask |= 1 << member
	}
	return mask
}

// sqlInfo has every value, each in the type that JDBC casts it to.
var sqlInfo = map[pb.SqlInfo]any{
	pb.SqlInfo_FLIGHT_SQL_SERVER_NAME:                          "Warpflight",
	pb.SqlInfo_FLIGHT_SQL_SERVER_VERSION:                       version.Number,
	pb.SqlInfo_FLIGHT_SQL_SERVER_ARROW_VERSION:                 arrow.PkgVersion,
	pb.SqlInfo_FLIGHT_SQL_SERVER_READ_ONLY:                     false,
	pb.SqlInfo_FLIGHT_SQL_SERVER_SQL:                           true,
	pb.SqlInfo_FLIGHT_SQL_SERVER_SUBSTRAIT:                     true,
	pb.SqlInfo_FLIGHT_SQL_SERVER_SUBSTRAIT_MIN_VERSION:         "0.20.0",
	pb.SqlInfo_FLIGHT_SQL_SERVER_SUBSTRAIT_MAX_VERSION:         "0.85.0",
	pb.SqlInfo_FLIGHT_SQL_SERVER_TRANSACTION:                   int32(pb.SqlSupportedTransaction_SQL_SUPPORTED_TRANSACTION_NONE),
	pb.SqlInfo_FLIGHT_SQL_SERVER_CANCEL:                        true,
	pb.SqlInfo_FLIGHT_SQL_SERVER_BULK_INGESTION:                true,
	pb.SqlInfo_FLIGHT_SQL_SERVER_INGEST_TRANSACTIONS_SUPPORTED: false,
	pb.SqlInfo_FLIGHT_SQL_SERVER_STATEMENT_TIMEOUT:             int32(0),
	pb.SqlInfo_FLIGHT_SQL_SERVER_TRANSACTION_TIMEOUT:           int32(0),

	pb.SqlInfo_SQL_DDL_CATALOG:               false,
	pb.SqlInfo_SQL_DDL_SCHEMA:                false,
	pb.SqlInfo_SQL_DDL_TABLE:                 true,
	pb.SqlInfo_SQL_IDENTIFIER_CASE:           int32(pb.SqlSupportedCaseSensitivity_SQL_CASE_SENSITIVITY_LOWERCASE),
	pb.SqlInfo_SQL_IDENTIFIER_QUOTE_CHAR:     `"`,
	pb.SqlInfo_SQL_QUOTED_IDENTIFIER_CASE:    int32(pb.SqlSupportedCaseSensitivity_SQL_CASE_SENSITIVITY_CASE_INSENSITIVE),
	pb.SqlInfo_SQL_ALL_TABLES_ARE_SELECTABLE: true,
	pb.SqlInfo_SQL_NULL_ORDERING:             int32(pb.SqlNullOrdering_SQL_NULLS_SORTED_HIGH),
	pb.SqlInfo_SQL_SEARCH_STRING_ESCAPE:      `\`,
	pb.SqlInfo_SQL_EXTRA_NAME_CHARACTERS:     "$",

	pb.SqlInfo_SQL_KEYWORDS: strings.Fields("ANALYSE ANALYZE CONCURRENTLY DO EXPLAIN FREEZE ILIKE ISNULL LIMIT NOTNULL OFFSET PLACING RETURNING TEMP VARIADIC VERBOSE"),
	pb.SqlInfo_SQL_NUMERIC_FUNCTIONS: strings.Fields(
		"ABS ACOS ASIN ATAN ATAN2 CEIL CEILING COS DEGREES EXP FLOOR LN LOG LOG10 MOD POWER RADIANS ROUND SIGN SIN SQRT TAN"),
	pb.SqlInfo_SQL_STRING_FUNCTIONS: strings.Fields(
		"CHAR_LENGTH CONCAT LEFT LENGTH LOWER LPAD LTRIM OCTET_LENGTH REPEAT REPLACE REVERSE RIGHT RPAD RTRIM STRPOS SUBSTRING TRIM UPPER"),
	pb.SqlInfo_SQL_SYSTEM_FUNCTIONS:   strings.Fields("COALESCE NULLIF"),
	pb.SqlInfo_SQL_DATETIME_FUNCTIONS: strings.Fields("DATE_PART DATE_TRUNC EXTRACT"),

	pb.SqlInfo_SQL_SUPPORTS_COLUMN_ALIASING:                   true,
	pb.SqlInfo_SQL_NULL_PLUS_NULL_IS_NULL:                     true,
	pb.SqlInfo_SQL_SUPPORTS_CONVERT:                           noConversions{},
	pb.SqlInfo_SQL_SUPPORTS_TABLE_CORRELATION_NAMES:           true,
	pb.SqlInfo_SQL_SUPPORTS_DIFFERENT_TABLE_CORRELATION_NAMES: false,
	pb.SqlInfo_SQL_SUPPORTS_EXPRESSIONS_IN_ORDER_BY:           true,
	pb.SqlInfo_SQL_SUPPORTS_ORDER_BY_UNRELATED:                true,
	pb.SqlInfo_SQL_SUPPORTS_LIKE_ESCAPE_CLAUSE:                true,
	pb.SqlInfo_SQL_SUPPORTS_NON_NULLABLE_COLUMNS:              true,
	pb.SqlInfo_SQL_SUPPORTS_INTEGRITY_ENHANCEMENT_FACILITY:    false,
	pb.SqlInfo_SQL_SELECT_FOR_UPDATE_SUPPORTED:                false,
	pb.SqlInfo_SQL_STORED_PROCEDURES_SUPPORTED:                false,
	pb.SqlInfo_SQL_CORRELATED_SUBQUERIES_SUPPORTED:            true,
	pb.SqlInfo_SQL_BATCH_UPDATES_SUPPORTED:                    true,
	pb.SqlInfo_SQL_NAMED_PARAMETERS_SUPPORTED:                 false,
	pb.SqlInfo_SQL_LOCATORS_UPDATE_COPY:                       false,

	pb.SqlInfo_SQL_STORED_FUNCTIONS_USING_CALL_SYNTAX_SUPPORTED: false,

	// Both of these grammars ask for UPDATE.
	pb.SqlInfo_SQL_SUPPORTED_GRAMMAR:      int32(0),
	pb.SqlInfo_SQL_ANSI92_SUPPORTED_LEVEL: int32(0),
	pb.SqlInfo_SQL_SUPPORTED_GROUP_BY:     bits(pb.SqlSupportedGroupBy_SQL_GROUP_BY_UNRELATED, pb.SqlSupportedGroupBy_SQL_GROUP_BY_BEYOND_SELECT),
	pb.SqlInfo_SQL_OUTER_JOINS_SUPPORT_LEVEL: bits(
		pb.SqlOuterJoinsSupportLevel_SQL_LIMITED_OUTER_JOINS, pb.SqlOuterJoinsSupportLevel_SQL_FULL_OUTER_JOINS),
	pb.SqlInfo_SQL_SUPPORTED_SUBQUERIES: bits(
		pb.SqlSupportedSubqueries_SQL_SUBQUERIES_IN_COMPARISONS, pb.SqlSupportedSubqueries_SQL_SUBQUERIES_IN_EXISTS,
		pb.SqlSupportedSubqueries_SQL_SUBQUERIES_IN_INS, pb.SqlSupportedSubqueries_SQL_SUBQUERIES_IN_QUANTIFIEDS),
	pb.SqlInfo_SQL_SUPPORTED_UNIONS:              bits(pb.SqlSupportedUnions_SQL_UNION, pb.SqlSupportedUnions_SQL_UNION_ALL),
	pb.SqlInfo_SQL_SUPPORTED_POSITIONED_COMMANDS: int32(0),

	pb.SqlInfo_SQL_SCHEMA_TERM:                "schema",
	pb.SqlInfo_SQL_PROCEDURE_TERM:             "procedure",
	pb.SqlInfo_SQL_CATALOG_TERM:               "catalog",
	pb.SqlInfo_SQL_CATALOG_AT_START:           true,
	pb.SqlInfo_SQL_SCHEMAS_SUPPORTED_ACTIONS:  int32(0),
	pb.SqlInfo_SQL_CATALOGS_SUPPORTED_ACTIONS: int32(0),

	pb.SqlInfo_SQL_MAX_BINARY_LITERAL_LENGTH:   unlimited,
	pb.SqlInfo_SQL_MAX_CHAR_LITERAL_LENGTH:     unlimited,
	pb.SqlInfo_SQL_MAX_COLUMN_NAME_LENGTH:      identifierBytes,
	pb.SqlInfo_SQL_MAX_COLUMNS_IN_GROUP_BY:     unlimited,
	pb.SqlInfo_SQL_MAX_COLUMNS_IN_INDEX:        unlimited,
	pb.SqlInfo_SQL_MAX_COLUMNS_IN_ORDER_BY:     unlimited,
	pb.SqlInfo_SQL_MAX_COLUMNS_IN_SELECT:       unlimited,
	pb.SqlInfo_SQL_MAX_COLUMNS_IN_TABLE:        int64(arrowio.MaxFields),
	pb.SqlInfo_SQL_MAX_CONNECTIONS:             unlimited,
	pb.SqlInfo_SQL_MAX_CURSOR_NAME_LENGTH:      unlimited,
	pb.SqlInfo_SQL_MAX_INDEX_LENGTH:            unlimited,
	pb.SqlInfo_SQL_DB_SCHEMA_NAME_LENGTH:       identifierBytes,
	pb.SqlInfo_SQL_MAX_PROCEDURE_NAME_LENGTH:   unlimited,
	pb.SqlInfo_SQL_MAX_CATALOG_NAME_LENGTH:     identifierBytes,
	pb.SqlInfo_SQL_MAX_ROW_SIZE:                unlimited,
	pb.SqlInfo_SQL_MAX_ROW_SIZE_INCLUDES_BLOBS: true,
	pb.SqlInfo_SQL_MAX_STATEMENT_LENGTH:        int64(sql.MaxBytes),
	pb.SqlInfo_SQL_MAX_STATEMENTS:              int64(MaxStatements),
	pb.SqlInfo_SQL_MAX_TABLE_NAME_LENGTH:       int64(catalog.MaxNameBytes),
	pb.SqlInfo_SQL_MAX_TABLES_IN_SELECT:        unlimited,
	pb.SqlInfo_SQL_MAX_USERNAME_LENGTH:         unlimited,

	pb.SqlInfo_SQL_TRANSACTIONS_SUPPORTED:                    false,
	pb.SqlInfo_SQL_SAVEPOINTS_SUPPORTED:                      false,
	pb.SqlInfo_SQL_DEFAULT_TRANSACTION_ISOLATION:             int64(pb.SqlTransactionIsolationLevel_SQL_TRANSACTION_NONE),
	pb.SqlInfo_SQL_SUPPORTED_TRANSACTIONS_ISOLATION_LEVELS:   bits(pb.SqlTransactionIsolationLevel_SQL_TRANSACTION_NONE),
	pb.SqlInfo_SQL_DATA_DEFINITION_CAUSES_TRANSACTION_COMMIT: false,
	pb.SqlInfo_SQL_DATA_DEFINITIONS_IN_TRANSACTIONS_IGNORED:  false,

	pb.SqlInfo_SQL_SUPPORTED_RESULT_SET_TYPES: bits(pb.SqlSupportedResultSetType_SQL_RESULT_SET_TYPE_FORWARD_ONLY),
	pb.SqlInfo_SQL_SUPPORTED_CONCURRENCIES_FOR_RESULT_SET_FORWARD_ONLY: bits(
		pb.SqlSupportedResultSetConcurrency_SQL_RESULT_SET_CONCURRENCY_READ_ONLY),
	pb.SqlInfo_SQL_SUPPORTED_CONCURRENCIES_FOR_RESULT_SET_UNSPECIFIED:        int32(0),
	pb.SqlInfo_SQL_SUPPORTED_CONCURRENCIES_FOR_RESULT_SET_SCROLL_SENSITIVE:   int32(0),
	pb.SqlInfo_SQL_SUPPORTED_CONCURRENCIES_FOR_RESULT_SET_SCROLL_INSENSITIVE: int32(0),
}

// MaxStatements is how many prepared statements a connection may have open.
const MaxStatements = 4096

// sqlInfo leaves out the ids that it does not know, and gives each other one once.
func (a *answer) sqlInfo(command *pb.CommandGetSqlInfo) {
	for _, id := range slices.Sorted(maps.Keys(sqlInfo)) {
		if len(command.GetInfo()) == 0 || slices.Contains(command.GetInfo(), uint32(id)) {
			a.add(uint32(id), sqlInfo[id])
		}
	}
}
