//! Merges files that a format's own encoder wrote.

use std::io::Read;

use flott_files::{InputFile, OutputFile};
use flott_runtime::Result;
use flott_table::ChangeBatch;

use super::{DecodeRequest, Format};

const BLOCK_BYTES: u64 = 1 << 20;
const BATCH_ROWS: usize = 8192;

impl Format {
    /// Writes one file with the rows of `files`, in order. They must come from [`Format::file_encoder`], with the same
    /// options and columns.
    pub fn merge(&self, files: &[InputFile], out: &mut dyn OutputFile) -> Result<()> {
        if self.is_container() { self.encode_again(files, out) } else { self.concatenate(files, out) }
    }

    /// Text is not decoded, as that would change some: an empty string in CSV, or a `raw` value with a line end.
    fn concatenate(&self, files: &[InputFile], out: &mut dyn OutputFile) -> Result<()> {
        let (mut header, mut block) = (Vec::new(), Vec::new());
        self.file_encoder()?.encode(&ChangeBatch::empty(&self.schema), &mut header)?;
        out.write(&header)?;
        for file in files {
            let mut content = file.open(header.len() as u64)?;
            while content
                .by_ref()
                .take(BLOCK_BYTES)
                .read_to_end(&mut block)
                .map_err(|cause| file.read_error(cause))?
                > 0
            {
                out.write(&block)?;
                block.clear();
            }
        }
        Ok(())
    }

    fn encode_again(&self, files: &[InputFile], out: &mut dyn OutputFile) -> Result<()> {
        let request = DecodeRequest { columns: (0..self.schema.len()).collect(), ..DecodeRequest::default() };
        let (mut encoder, mut block) = (self.file_encoder()?, Vec::new());
        for file in files {
            let mut decoder = self.open(file, 0..file.size(), None, &request)?;
            while let Some(batch) = decoder.next_batch(BATCH_ROWS)? {
                encoder.encode(&batch, &mut block)?;
                if block.len() as u64 >= BLOCK_BYTES {
                    out.write(&block)?;
                    block.clear();
                }
            }
        }
        encoder.finish(&mut block)?;
        Ok(out.write(&block)?)
    }
}
