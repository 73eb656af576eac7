"""Writers of tables as files, in a folder or on Azurite. Table t is the files in the folder t."""

import io
import shutil
from uuid import uuid4

from tests.support.engines import arrow_table


class Folder:
    name = "files"

    def __init__(self, folder):
        self.path = folder / "landing"
        self.path.mkdir()
        self.connection = {"type": "files", "path": str(self.path)}

    def write(self, table, columns, rows, key=(), form="parquet"):
        """In two files."""
        from pyarrow import csv, parquet

        self.clear(table)
        whole = arrow_table(columns, rows)
        for number, part in enumerate((whole[: len(whole) // 2], whole[len(whole) // 2 :])):
            content = io.BytesIO()
            {"parquet": parquet.write_table, "csv": csv.write_csv}[form](part, content)
            self.put(f"{table}/part-{number}.{form}", content.getvalue())

    def clear(self, table):
        shutil.rmtree(self.path / table, ignore_errors=True)

    def put(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)

    def close(self):
        pass


class Blobs(Folder):
    name = "blobs"

    def __init__(self, connection_string):
        from azure.storage.blob import BlobServiceClient

        given = dict(part.split("=", 1) for part in connection_string.split(";") if part)
        self._container = BlobServiceClient.from_connection_string(connection_string).create_container(
            uuid4().hex
        )
        self.connection = {
            "type": "files",
            "path": f"az://{self._container.container_name}/landing",
            "storage_options": {
                "account_name": given["AccountName"],
                "account_key": given["AccountKey"],
                "endpoint": given["BlobEndpoint"],
                "allow_http": "true",
            },
        }

    def clear(self, table):
        for name in self._container.list_blob_names(name_starts_with=f"landing/{table}/"):
            self._container.delete_blob(name)

    def put(self, name, content):
        self._container.upload_blob(f"landing/{name}", content, overwrite=True)

    def close(self):
        self._container.close()
