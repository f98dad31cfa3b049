"""Networks, ids, CSR rows and tables: what the other packages pass around."""
