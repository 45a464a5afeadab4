//! Writing an ORC file. It has counts, but no bounds and no indexes, so readers pass over none of its rows.

use flott_runtime::Result;
use flott_table::ChangeBatch;
use flott_table::types::Kind;
use orc_rust::proto::{
    ColumnEncoding, Footer, PostScript, Stream, StripeFooter, StripeInformation, column_encoding,
};
use prost::Message;

use super::Orc;
use super::compression::Compression;
use super::encode::ColumnWriter;
use super::file::MAGIC;
use crate::FileEncoder;

/// Stripes are what readers share out, so they do not grow past this however well they compress.
const MAX_STRIPE_ROWS: u64 = 1 << 22;

/// That of the Java writer in Flink. Readers allow for the faults of earlier ones.
const WRITER_VERSION: u32 = 6;

pub(super) struct OrcEncoder {
    compression: Compression,
    stripe_bytes: usize,
    root: ColumnWriter,
    /// Of the open stripe.
    rows: u64,
    footer: Footer,
    written_bytes: u64,
}

impl OrcEncoder {
    pub(super) fn new(orc: &Orc) -> Self {
        let mut footer = Footer {
            header_length: Some(MAGIC.len() as u64),
            row_index_stride: Some(0),
            software_version: Some(concat!("flott ", env!("CARGO_PKG_VERSION")).to_owned()),
            ..Footer::default()
        };
        let root =
            ColumnWriter::new(&Kind::row(orc.schema.iter().cloned()), orc.compression, &mut footer.types);
        Self {
            compression: orc.compression,
            stripe_bytes: orc.stripe_bytes,
            root,
            rows: 0,
            footer,
            written_bytes: 0,
        }
    }

    /// Gives the length that was stored.
    fn put_message(&mut self, content: &[u8], out: &mut Vec<u8>) -> u64 {
        let start = out.len();
        self.compression.pack(content, out);
        self.written_bytes += (out.len() - start) as u64;
        (out.len() - start) as u64
    }

    fn close_stripe(&mut self, out: &mut Vec<u8>) {
        if self.written_bytes == 0 {
            out.extend_from_slice(MAGIC.as_bytes());
            self.written_bytes = MAGIC.len() as u64;
        }
        if self.rows == 0 {
            return;
        }
        let (mut columns, offset) = (Vec::new(), self.written_bytes);
        self.root.finish(&mut columns);
        let direct =
            ColumnEncoding { kind: Some(column_encoding::Kind::Direct.into()), ..ColumnEncoding::default() };
        let mut footer = StripeFooter {
            columns: vec![direct; columns.len()],
            writer_timezone: Some("UTC".to_owned()),
            ..StripeFooter::default()
        };
        for (column, streams) in (0..).zip(columns) {
            for (kind, bytes) in streams {
                let length = bytes.len() as u64;
                footer.streams.push(Stream {
                    kind: Some(kind.into()),
                    column: Some(column),
                    length: Some(length),
                });
                out.extend_from_slice(&bytes);
                self.written_bytes += length;
            }
        }
        let stripe = StripeInformation {
            offset: Some(offset),
            index_length: Some(0),
            data_length: Some(self.written_bytes - offset),
            footer_length: Some(self.put_message(&footer.encode_to_vec(), out)),
            number_of_rows: Some(std::mem::take(&mut self.rows)),
            ..StripeInformation::default()
        };
        self.footer.stripes.push(stripe);
    }
}

impl FileEncoder for OrcEncoder {
    fn encode(&mut self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        self.root.write_fields(batch.columns())?;
        self.rows += batch.len() as u64;
        if self.rows >= MAX_STRIPE_ROWS || self.pending_bytes() >= self.stripe_bytes {
            self.close_stripe(out);
        }
        Ok(())
    }

    fn pending_bytes(&self) -> usize {
        self.root.pending_bytes()
    }

    fn finish(mut self: Box<Self>, out: &mut Vec<u8>) -> Result<()> {
        self.close_stripe(out);
        self.footer.content_length = Some(self.written_bytes);
        self.footer.number_of_rows =
            Some(self.footer.stripes.iter().map(StripeInformation::number_of_rows).sum());
        self.root.add_statistics(&mut self.footer.statistics);
        self.footer.statistics[0].number_of_values = self.footer.number_of_rows;
        let footer = self.footer.encode_to_vec();
        let postscript = PostScript {
            footer_length: Some(self.put_message(&footer, out)),
            compression: Some(self.compression.kind.into()),
            compression_block_size: Some(self.compression.chunk_bytes as u64),
            version: vec![0, 12],
            metadata_length: Some(0),
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.to_owned()),
            ..PostScript::default()
        };
        let postscript = postscript.encode_to_vec();
        out.extend_from_slice(&postscript);
        out.push(postscript.len() as u8);
        Ok(())
    }
}
